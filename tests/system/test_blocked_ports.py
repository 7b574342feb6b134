"""port.blocked: who is to blame, and exactly what is open."""

import pytest

from lab import Lab, MakeLab, faults
from lab.faults import RENDEZVOUS
from lab.runner import apply_cure, check

WINDOW = (40000, 40999)
USUAL = [RENDEZVOUS, WINDOW]
USUAL_OPEN = [[29500, 29500], [40000, 40999]]
ACTIONS = pytest.mark.parametrize(
    ("action", "kind"),
    [(faults.DROP, "drop"), (faults.RESET, "reject"), (faults.PROHIBIT, "reject")],
    ids=["drop", "tcp reset", "icmp"],
)


@ACTIONS
def test_inbound_filter_on_one_host(make_lab: MakeLab, action: str, kind: str) -> None:
    lab = make_lab(4)
    faults.firewall(lab["node3"], USUAL, action)
    report = check(lab)
    finding = report.assert_only("port.blocked", ["node3"])
    assert finding.confidence == "proven"
    assert finding.data["open_ports"] == USUAL_OPEN
    assert (finding.data["direction"], finding.data["filter"]) == ("inbound", kind)
    assert "search" in report.stderr.lower()


@ACTIONS
def test_outbound_filter_blames_the_caller(lab: Lab, action: str, kind: str) -> None:
    faults.firewall(lab["node2"], USUAL, action, "outbound")
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert finding.data["open_ports"] == USUAL_OPEN
    assert (finding.data["direction"], finding.data["filter"]) == ("outbound", kind)


@pytest.mark.parametrize("direction", ["inbound", "outbound"])
def test_two_hosts_are_enough_to_tell_the_direction(make_lab: MakeLab, direction: faults.Direction) -> None:
    lab = make_lab(2)
    faults.firewall(lab["node2"], USUAL, direction=direction)
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert finding.data["open_ports"] == USUAL_OPEN
    assert finding.data["direction"] == direction


def test_same_filter_on_all_hosts_is_one_finding_and_its_cure_clears_it(lab: Lab) -> None:
    for node in lab.nodes:
        faults.firewall(node, USUAL)
    finding = check(lab).assert_only("port.blocked", ["node1", "node2", "node3"])
    assert finding.data["open_ports"] == USUAL_OPEN
    check(lab, exports=apply_cure(lab, finding)).assert_clear()


def test_cure_for_an_outbound_filter_clears_it(lab: Lab) -> None:
    faults.firewall(lab["node2"], USUAL, faults.RESET, "outbound")
    finding = check(lab).assert_only("port.blocked", ["node2"])
    check(lab, exports=apply_cure(lab, finding)).assert_clear()


@pytest.mark.parametrize(
    ("windows", "action"),
    [
        pytest.param([(47111, 47174)], faults.DROP, id="64 ports at odd edges, dropped"),
        pytest.param([(33023, 33086)], faults.RESET, id="64 ports at odd edges, rejected"),
        pytest.param([(10007, 10506)], faults.DROP, id="outside the ephemeral range"),
        pytest.param([(1024, 1087), (65472, 65535)], faults.RESET, id="at both ends of the port space"),
        pytest.param([(35001, 35100), (52345, 53000)], faults.DROP, id="two windows"),
    ],
)
def test_windows_are_found_with_exact_edges(lab: Lab, windows: faults.Ports, action: str) -> None:
    faults.firewall(lab["node2"], [RENDEZVOUS, *windows], action)
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert finding.data["open_ports"] == sorted(list(window) for window in [RENDEZVOUS, *windows])


def test_busy_ports_neither_split_a_window_nor_get_a_connection(lab: Lab) -> None:
    faults.firewall(lab["node2"], [RENDEZVOUS, (40000, 40127)])
    # Adjacent ones too, and the multiples of 64 that a search is most likely to try.
    listeners = [faults.occupy_port(lab["node2"], port) for port in (40001, 40032, 40063, 40064, 40065)]
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert finding.data["open_ports"] == [[29500, 29500], [40000, 40127]]
    assert not any(faults.was_contacted(listener) for listener in listeners)


def test_only_the_upper_part_of_the_ephemeral_range_blocked(lab: Lab) -> None:
    faults.firewall(lab["node2"], [(1024, 54999)])
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert finding.data["open_ports"] == [[1024, 54999]]


def test_only_the_rendezvous_port_blocked(lab: Lab) -> None:
    faults.firewall(lab["node1"], [(1024, 29499), (29501, 65535)])
    finding = check(lab).assert_only("port.blocked", ["node1"])
    assert "29500" in finding.summary
    assert not finding.is_open(29500)
    check(lab, exports=apply_cure(lab, finding)).assert_clear()


def test_nothing_open_but_ssh(lab: Lab) -> None:
    faults.firewall(lab["node2"], [])
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert finding.data["open_ports"] == []
    assert finding.remedies
    assert not any(remedy["tested"] for remedy in finding.remedies)


def test_two_hosts_with_different_windows_are_two_findings(make_lab: MakeLab) -> None:
    lab = make_lab(4)
    faults.firewall(lab["node2"], USUAL)
    faults.firewall(lab["node4"], [RENDEZVOUS, (50000, 50499)])
    report = check(lab)
    assert report.blame == [("port.blocked", ["node2"]), ("port.blocked", ["node4"])], str(report)
    assert {finding.hosts[0]: finding.data["open_ports"] for finding in report.problems} == {
        "node2": USUAL_OPEN,
        "node4": [[29500, 29500], [50000, 50499]],
    }


def test_ipv6_only(make_lab: MakeLab) -> None:
    lab = make_lab(family="ipv6")
    faults.firewall(lab["node2"], USUAL)
    assert check(lab).assert_only("port.blocked", ["node2"]).data["open_ports"] == USUAL_OPEN


@pytest.mark.parametrize("direction", ["inbound", "outbound"])
@pytest.mark.parametrize("size", [2, 3])
def test_ipv6_prohibited_blames_the_host_with_the_rule(
    make_lab: MakeLab, size: int, direction: faults.Direction
) -> None:
    lab = make_lab(size, family="ipv6")
    faults.firewall(lab["node2"], USUAL, faults.PROHIBIT, direction)
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert (finding.data["direction"], finding.data["open_ports"]) == (direction, USUAL_OPEN)
    assert "ip rule" not in finding.remedies[-1]["summary"]


@pytest.mark.parametrize("version", [4, 6])
def test_routing_rule_is_not_called_a_firewall(make_lab: MakeLab, version: int) -> None:
    lab = make_lab(family="ipv4" if version == 4 else "ipv6")
    lab["node2"].run(f"ip -{version} rule add ipproto tcp dport 29500 prohibit")
    advice = check(lab).assert_only("port.blocked", ["node2"]).remedies[-1]["summary"]
    assert ("`ip rule`" if version == 4 else "`ip -6 rule`") in advice
    assert "firewall" not in advice


def test_filter_on_a_router_between_the_hosts(make_lab: MakeLab) -> None:
    lab = make_lab(layout="routed")
    rule = "tcp flags & (syn | ack) == syn tcp dport != { 22, 29500, 40000-40999 } drop"
    faults.add_rule(lab.switch, "forward", f"ip daddr {lab.address('node2')} {rule}")
    assert check(lab).assert_only("port.blocked", ["node2"]).data["open_ports"] == USUAL_OPEN


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_router_that_rejects_is_named(make_lab: MakeLab, family: str) -> None:
    lab = make_lab(layout="routed", family=family)
    rule = f"tcp flags & (syn | ack) == syn tcp dport != {{ 22, 29500, 40000-40999 }} {faults.PROHIBIT}"
    faults.add_rule(lab.switch, "forward", f'oifname "node2-0" {rule}')
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert (finding.data["refused_by"], finding.data["open_ports"]) == ("router", USUAL_OPEN)
    assert finding.data["address"].endswith("254")


def test_no_port_search_still_names_the_cause_with_few_probes(lab: Lab) -> None:
    faults.count_connections(lab["node2"])
    faults.firewall(lab["node2"], USUAL)
    check(lab, "--no-port-search").assert_only("port.blocked", ["node2"])
    # A search for 64-port windows cannot do with fewer than a thousand.
    assert 0 < faults.connections_counted(lab["node2"]) < 500


def test_healthy_hosts_are_not_searched(lab: Lab) -> None:
    faults.count_connections(lab["node2"])
    report = check(lab)
    report.assert_clear()
    assert 0 < faults.connections_counted(lab["node2"]) < 500
    assert "search" not in report.stderr.lower()
