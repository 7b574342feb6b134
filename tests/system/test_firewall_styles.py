"""Filters as administrators write them: with and without state, both ways, by source, by rate."""

import pytest

from lab import Lab, MakeLab, faults
from lab.runner import apply_cure, check

USUAL = "tcp dport { 29500, 40000-40999 }"
USUAL_OPEN = [[29500, 29500], [40000, 40999]]


@pytest.mark.parametrize("stateful", [True, False], ids=["stateful", "stateless"])
@pytest.mark.parametrize(
    ("size", "guarded"), [(2, ["node2"]), (3, ["node1", "node2", "node3"])], ids=["one of two", "all"]
)
def test_default_deny_is_one_finding_and_its_cure_clears_it(
    make_lab: MakeLab, size: int, guarded: list[str], stateful: bool
) -> None:
    lab = make_lab(size)
    for name in guarded:
        faults.default_deny(lab[name], USUAL, stateful=stateful)
    finding = check(lab).assert_only("port.blocked", guarded)
    assert finding.data["open_ports"] == USUAL_OPEN
    check(lab, exports=apply_cure(lab, finding)).assert_clear()


def test_stateless_rule_against_part_of_the_range(lab: Lab) -> None:
    for node in lab.nodes:
        faults.add_rule(node, "input", 'iifname "eth0" tcp dport 50000-60999 drop')
    finding = check(lab).assert_only("port.blocked", ["node1", "node2", "node3"])
    assert finding.data["open_ports"] == [[1024, 49999], [61000, 65535]]


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("by", ["nftables", "routing rule"])
def test_stateless_outbound_rule_blames_its_host_and_not_the_callers(
    make_lab: MakeLab, by: str, size: int
) -> None:
    lab = make_lab(size, networks=2)
    lab.manage_over_second_network()
    if by == "nftables":
        faults.add_rule(lab["node2"], "output", 'oifname "eth0" tcp dport 40000-65534 drop')
    else:
        lab["node2"].ip("rule add iif lo ipproto tcp sport 1024-65534 dport 40000-65534 prohibit")
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert finding.data["direction"] == "outbound"
    assert finding.data["open_ports"][0] == [1024, 39999]
    # Confining the listeners alone would leave the replies blocked.
    assert "window" not in finding.data
    check(lab, exports=apply_cure(lab, finding)).assert_clear()


@pytest.mark.slow
@pytest.mark.parametrize("size", [2, 3])
def test_outbound_rule_on_a_host_that_never_stops_sending(make_lab: MakeLab, size: int) -> None:
    lab = make_lab(size)
    faults.add_rule(lab["node2"], "output", 'oifname "eth0" tcp dport 40000-65534 tcp sport != 22 drop')
    lab["node2"].start(["ping", "-q", "-f", "-l", "8", lab.address("head")])
    assert check(lab).assert_only("port.blocked", ["node2"]).data["direction"] == "outbound"


def test_unlike_windows_in_and_out_are_cured_by_their_overlap(lab: Lab) -> None:
    faults.default_deny(lab["node2"], USUAL, stateful=True)
    faults.default_deny(lab["node2"], "tcp dport { 29500, 40500-41999 }", stateful=True, direction="outbound")
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert finding.data["direction"] == "both"
    assert "40500 40999" in finding.cure


def test_host_missing_from_its_peers_lists_is_sent_to_their_firewalls(make_lab: MakeLab) -> None:
    lab = make_lab(4)
    admitted = ", ".join(lab.address(name) for name in ("node1", "node2", "node3"))
    for node in lab.nodes:
        faults.default_deny(node, f"ip saddr {{ {admitted} }}", stateful=True)
    remedies = check(lab).assert_only("port.blocked", ["node4"]).remedies
    advice = " ".join(it["summary"] for it in remedies)
    assert lab.address("node4") in advice
    assert "firewalls of node[1-3]" in advice


def test_limit_on_the_rate_of_connections_is_healthy(make_lab: MakeLab) -> None:
    lab = make_lab(2)
    rule = "tcp flags syn tcp dport != 22 limit rate over 25/second burst 50 packets drop"
    faults.add_rule(lab["node2"], "input", rule)
    check(lab).assert_clear()


def test_decoy_and_firewall_on_one_host_are_two_findings(lab: Lab) -> None:
    faults.add_stray_card(lab["node2"], "br-3fa1", "172.18.0.1/16")
    faults.default_deny(lab["node2"], USUAL, stateful=True)
    report = check(lab)
    assert report.blame == [("net.wrong_interface", ["node2"]), ("port.blocked", ["node2"])], str(report)
    assert report.findings[0].remedies[0]["command"] == "export NCCL_SOCKET_IFNAME=eth0"
