import collections

import pytest

from lab import Lab, MakeLab, faults
from lab.report import Finding, Report
from lab.runner import Run, check

USUAL = [faults.RENDEZVOUS, (40000, 40999)]
USUAL_OPEN = [[29500, 29500], [40000, 40999]]


def managed(make_lab: MakeLab, size: int, **options) -> Lab:
    """ssh takes eth1, so that only the job's network loses packets."""
    lab = make_lab(size, networks=2, shared_binary=True, **options)
    lab.manage_over_second_network()
    return lab


def assert_loss(report: Report, hosts: list[str], percent: float) -> Finding:
    finding = report.assert_only("net.packet_loss", hosts, "warning")
    assert report.verdict == "degraded", str(report)
    assert percent / 2.5 < finding.data["loss_ppm"] / 10_000 < percent * 2.5, str(report)
    assert "%" in finding.summary
    return finding


@pytest.mark.parametrize("direction", ["inbound", "outbound"])
@pytest.mark.slow
def test_loss_on_one_host_is_blamed_on_it(make_lab: MakeLab, direction: faults.Direction) -> None:
    lab = managed(make_lab, 3)
    faults.lose_packets(lab["node2"], 5, direction)
    finding = assert_loss(check(lab), ["node2"], 5)
    assert (finding.data["scope"], finding.data["direction"]) == ("host", direction)


@pytest.mark.parametrize("lost", [4, 5, 6, 7])
def test_two_hosts_whose_first_arp_requests_are_lost_are_not_cut_off(make_lab: MakeLab, lost: int) -> None:
    lab = managed(make_lab, 2)
    ports = ", ".join(f'"{lab.networks[0].port(node)}"' for node in lab.nodes)
    rule = f"iifname {{ {ports} }} oifname {{ {ports} }} ether type arp numgen inc mod 1000 < {lost} drop"
    faults.add_rule(lab.switch, "forward", rule, "bridge")
    report = check(lab)
    assert report.verdict in ("clear", "degraded"), str(report)


def test_loss_between_one_pair_over_ipv6(make_lab: MakeLab) -> None:
    lab = managed(make_lab, 4, family="ipv6")
    faults.lose_packets_in_switch(lab, 5, "node2", "node4")
    assert assert_loss(check(lab), ["node2", "node4"], 5).data["scope"] == "pair"


@pytest.mark.slow
def test_firewall_is_found_through_loss(make_lab: MakeLab) -> None:
    lab = managed(make_lab, 3)
    faults.lose_packets(lab["node2"], 2, "inbound", "outbound")
    faults.firewall(lab["node2"], USUAL)
    report = check(lab)
    finding = report.assert_first("port.blocked", ["node2"])
    assert (finding.confidence, finding.data["open_ports"]) == ("proven", USUAL_OPEN), str(report)
    assert {finding.id for finding in report.problems[1:]} <= {"net.packet_loss"}, str(report)


@pytest.mark.timed
def test_slow_link_loses_nothing(make_lab: MakeLab) -> None:
    lab = managed(make_lab, 2)
    lab["node2"].run("tc qdisc add dev eth0 root tbf rate 1mbit burst 4kb latency 2s")
    check(lab).assert_clear()


def assert_nothing_but_loss(report: Report) -> None:
    assert {finding.id for finding in report.problems} <= {"net.packet_loss"}, str(report)
    assert report.verdict in ("clear", "degraded"), str(report)


@pytest.mark.slow
@pytest.mark.parametrize("percent", [1, 2, 5])
def test_forty_checks_find_no_firewall(make_lab: MakeLab, percent: int) -> None:
    """ssh shares the lossy link, as it usually does."""
    lab = make_lab(3, shared_binary=True)
    faults.lose_packets(lab["node2"], percent, "inbound", "outbound")
    blamed = collections.Counter()
    for _ in range(40):
        report = check(lab)
        assert_nothing_but_loss(report)
        blamed[report.blame == [("net.packet_loss", ["node2"])]] += 1
    print(f"node2 alone was blamed in {blamed[True]} of 40 checks at {percent}%")
    assert percent < 5 or blamed[True] >= 36


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 4, 16])
@pytest.mark.parametrize("percent", [5, 10, 30])
def test_loss_everywhere(make_lab: MakeLab, size: int, percent: int) -> None:
    lab = managed(make_lab, size)
    faults.lose_packets_in_switch(lab, percent)
    assert_loss(check(lab), [node.name for node in lab.nodes], percent)


@pytest.mark.slow
@pytest.mark.parametrize("size", [8, 16])
@pytest.mark.parametrize("direction", ["inbound", "outbound"])
@pytest.mark.parametrize("percent", [5, 20])
def test_one_of_many_hosts(make_lab: MakeLab, size: int, direction: faults.Direction, percent: int) -> None:
    lab = managed(make_lab, size)
    faults.lose_packets(lab["node7"], percent, direction)
    assert assert_loss(check(lab), ["node7"], percent).data["direction"] == direction


@pytest.mark.slow
def test_one_pair_of_many_hosts(make_lab: MakeLab) -> None:
    lab = managed(make_lab, 16)
    faults.lose_packets_in_switch(lab, 10, "node3", "node11")
    assert_loss(check(lab), ["node3", "node11"], 10)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"family": "ipv6"}, {"layout": "routed"}], ids=["ipv6", "routed"])
def test_other_networks(make_lab: MakeLab, options: dict[str, str]) -> None:
    lab = make_lab(3, shared_binary=True, **options)
    faults.lose_packets(lab["node3"], 15, "inbound", match="tcp dport != 22")
    assert_loss(check(lab), ["node3"], 15)


@pytest.mark.slow
@pytest.mark.parametrize("percent", [5, 20])
def test_for_mpi(make_lab: MakeLab, percent: int) -> None:
    lab = managed(make_lab, 3)
    faults.lose_packets(lab["node2"], percent, "inbound", "outbound")
    assert_loss(check(lab, "--for", "mpi"), ["node2"], percent)


@pytest.mark.slow
def test_loss_of_large_packets_only(make_lab: MakeLab) -> None:
    lab = managed(make_lab, 3)
    for node in lab.nodes:
        node.ip("link set eth0 gso_max_segs 1")
    faults.lose_packets(lab["node2"], 10, "inbound", match="meta length > 1000")
    assert "full-size" in assert_loss(check(lab), ["node2"], 10).summary


@pytest.mark.slow
@pytest.mark.parametrize(
    "action", [faults.DROP, faults.RESET, faults.PROHIBIT], ids=["drop", "reset", "icmp"]
)
@pytest.mark.parametrize("direction", ["inbound", "outbound"])
@pytest.mark.parametrize("percent", [2, 10])
def test_firewall_on_one_host_and_loss_everywhere(
    make_lab: MakeLab, action: str, direction: faults.Direction, percent: int
) -> None:
    lab = managed(make_lab, 3)
    faults.lose_packets_in_switch(lab, percent)
    faults.firewall(lab["node2"], USUAL, action, direction)
    report = check(lab)
    finding = report.assert_first("port.blocked", ["node2"])
    assert (finding.data["open_ports"], finding.data["direction"]) == (USUAL_OPEN, direction), str(report)
    assert {finding.id for finding in report.problems[1:]} <= {"net.packet_loss"}, str(report)


@pytest.mark.slow
@pytest.mark.parametrize("percent", [2, 10])
def test_black_hole_is_measured_through_loss(make_lab: MakeLab, percent: int) -> None:
    lab = managed(make_lab, 3, mtu=9000)
    faults.swallow_large_packets(lab, "node3")
    faults.lose_packets_in_switch(lab, percent)
    report = check(lab)
    assert report.assert_first("net.mtu_black_hole", ["node3"]).data["path_mtu"] == 1500
    assert {finding.id for finding in report.problems[1:]} <= {"net.packet_loss"}, str(report)


@pytest.mark.slow
def test_heavy_loss_on_the_link_that_ssh_takes_is_no_error(make_lab: MakeLab) -> None:
    """The binary is sent over that link too, and may never arrive."""
    lab = make_lab(3)
    faults.lose_packets(lab["node2"], 30, "inbound", "outbound")
    report = Run(lab).report()
    assert report.verdict in ("degraded", "unknown"), str(report)
    assert report.blame in ([("net.packet_loss", ["node2"])], []), str(report)


@pytest.mark.slow
def test_busy_hosts_lose_nothing(make_lab: MakeLab) -> None:
    lab = make_lab(4, shared_binary=True)
    for node in lab.nodes:
        for _ in range(4):
            assert node.start(["sh", "-c", "echo busy; while :; do :; done"]).stdout.readline() == "busy\n"
    for _ in range(10):
        check(lab).assert_clear()
