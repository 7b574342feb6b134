"""Many real hosts."""

import json

import pytest

from lab import INSTALLED, faults
from lab.runner import check


@pytest.mark.slow
def test_three_faults_among_200_hosts_are_exactly_three_findings(make_lab):
    lab = make_lab(200, shared_binary=True, mtu=9000)
    faults.firewall(lab["node137"], [faults.RENDEZVOUS, (40000, 40999)])
    faults.swallow_large_packets(lab, "node64")
    faults.clamp_ssh_segments(lab["node64"])
    faults.add_interface(lab["node190"], "br-4f2a", "172.18.0.1/16", first=True)
    report = check(lab, "--timeout", "120")
    assert sorted(report.blame) == [
        ("net.mtu_black_hole", ["node64"]),
        ("net.wrong_interface", ["node190"]),
        ("port.blocked", ["node137"]),
    ], str(report)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hosts", "rate", "ssh_config"),
    [(64, "20mbit", ""), (4, "1mbit", ""), (4, "1mbit", "Host node2 node3 node4\n  ProxyJump node1\n")],
    ids=["many hosts", "few hosts", "behind a jump host"],
)
def test_hosts_are_not_blamed_for_the_link_that_carries_the_binary_to_all(make_lab, hosts, rate, ssh_config):
    lab = make_lab(hosts)
    lab.add_ssh_config(ssh_config)
    faults.throttle(lab, "head", "outbound", rate)
    report = check(lab, "--timeout", "30")
    assert report.verdict == "unknown" and "--timeout" in str(report), str(report)
    assert not [finding for finding in report.problems if finding.severity == "error"], str(report)
    assert report.json["exclude"] == ""


@pytest.mark.slow
def test_one_slow_copy_behind_a_jump_host_is_not_blamed(make_lab):
    lab = make_lab(2)
    lab.add_ssh_config("Host node2\n  ProxyJump node1\n")
    faults.throttle(lab, "head", "outbound", "500kbit")
    report = check(lab, "--timeout", "30", hosts="node2")
    assert report.verdict == "unknown" and "--timeout" in str(report), str(report)
    assert report.json["exclude"] == ""


@pytest.mark.slow
def test_a_copy_that_outlasts_the_hosts_own_wait_is_not_called_damaged(make_lab):
    lab = make_lab(2)
    faults.throttle(lab, "head", "outbound", "150kbit")
    command = [INSTALLED, "check", "--json", "-H", lab.host_list, "--timeout", "120"]
    report = json.loads(lab.start(command).wait(timeout=150).stdout)
    assert report["verdict"] == "unknown" and report["exclude"] == "", report


def test_too_few_descriptors_for_the_logins_are_refused_at_once(lab):
    done = lab.start(f"ulimit -n 256; {INSTALLED} check -H 'node[1-100]'").wait()
    assert done.returncode == 2 and "100 hosts need 332 open files" in done.stderr
