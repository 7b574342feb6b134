"""net.mtu_black_hole: small packets pass and full-size ones vanish."""

import pytest

from lab import MakeLab, faults
from lab.runner import Run, apply_cure, check


@pytest.mark.parametrize(
    ("family", "mtu", "path_mtu"), [("ipv4", 9000, 1500), ("ipv4", 1500, 1450), ("ipv6", 9000, 1500)]
)
def test_proven_when_ssh_gets_through(make_lab: MakeLab, family: str, mtu: int, path_mtu: int) -> None:
    lab = make_lab(family=family, mtu=mtu)
    faults.swallow_large_packets(lab, "node2", path_mtu)
    faults.clamp_ssh_segments(lab["node2"])
    finding = check(lab).assert_only("net.mtu_black_hole", ["node2"])
    assert finding.confidence == "proven"
    assert finding.data["path_mtu"] == path_mtu


def test_proven_when_ssh_takes_another_network_and_the_cure_ends_it(make_lab: MakeLab) -> None:
    lab = make_lab(networks=2, mtu=9000)
    lab.manage_over_second_network()
    faults.swallow_large_packets(lab, "node3")
    finding = check(lab).assert_only("net.mtu_black_hole", ["node3"])
    assert finding.confidence == "proven"
    assert finding.data["path_mtu"] == 1500
    check(lab, exports=apply_cure(lab, finding)).assert_clear()


def test_found_with_ping_blocked(make_lab: MakeLab) -> None:
    lab = make_lab(mtu=9000)
    faults.swallow_large_packets(lab, "node2")
    faults.clamp_ssh_segments(lab["node2"])
    for node in lab.nodes:
        faults.block_ping(node)
    assert check(lab).assert_only("net.mtu_black_hole", ["node2"]).data["path_mtu"] == 1500


def test_likely_when_ssh_stalls_in_its_key_exchange(make_lab: MakeLab) -> None:
    lab = make_lab(mtu=9000)
    faults.swallow_large_packets(lab, "node2", 1000)
    finding = check(lab, "--timeout", "12").assert_only("net.mtu_black_hole", ["node2"])
    assert finding.confidence == "likely"


def test_a_second_try_that_runs_out_of_time_leaves_the_stall_standing(make_lab: MakeLab) -> None:
    lab = make_lab(mtu=9000)
    faults.swallow_large_packets(lab, "node2", 1000)
    # The copy to node1 holds up the first try at node2, which leaves the second too little time.
    faults.throttle(lab, "node1", "inbound", "16mbit")
    check(lab, "--timeout", "15").assert_only("net.mtu_black_hole", ["node2"])


def test_likely_when_ssh_stalls_after_login(make_lab: MakeLab) -> None:
    lab = make_lab(mtu=9000)
    faults.swallow_large_packets(lab, "node2", 4000)
    assert lab.paste("ssh node2 echo logged in") == "logged in\n"
    run = Run(lab, "--timeout", "12")
    assert run.report().assert_only("net.mtu_black_hole", ["node2"]).confidence == "likely"
    # The end of the connection is stuck behind the lost packets, until the path is mended.
    lab.switch.run("nft flush ruleset")
    run.assert_nothing_left()
