"""dns.*, and the rendezvous: what each host makes of its own name, the master's and its peers'."""

import pytest

from lab import Lab, MakeLab, faults
from lab.runner import apply_cure, check

UNUSED_ADDRESS = "10.10.0.99"


def test_two_names_on_loopback_are_an_error_that_the_cure_clears(lab: Lab) -> None:
    for name in ("node2", "node3"):
        faults.name_on_loopback(lab[name])
    report = check(lab)
    finding = report.assert_only("dns.hostname_loopback", ["node2", "node3"])
    assert report.prediction("node2", "gloo") == ("lo", "127.0.1.1")
    check(lab, exports=apply_cure(lab, finding)).assert_clear()


@pytest.mark.parametrize("name", ["node1", "node2"], ids=["the master", "a worker"])
def test_one_name_on_loopback_is_a_warning(lab: Lab, name: str) -> None:
    faults.name_on_loopback(lab[name])
    report = check(lab)
    report.assert_only("dns.hostname_loopback", [name], "warning")
    assert report.verdict == "degraded"


def test_name_on_loopback_is_harmless_on_a_single_host(make_lab: MakeLab) -> None:
    lab = make_lab(1, console="node1")
    faults.name_on_loopback(lab.console)
    check(lab, hosts="").assert_clear()


def test_names_on_loopback_are_harmless_to_nccl_alone(lab: Lab) -> None:
    for node in lab.nodes:
        faults.name_on_loopback(node)
    assert [it.id for it in check(lab, "--for", "nccl").problems] == ["gpu.missing"]


def test_own_name_does_not_resolve(lab: Lab) -> None:
    faults.set_name([lab["node2"]], "node2", None)
    check(lab).assert_only("dns.unresolvable", ["node2"], severity=None)


def test_masters_name_unknown_to_one_host_blames_that_host(lab: Lab) -> None:
    faults.set_name([lab["node3"]], "node1", None)
    assert "node1" in check(lab).assert_only("dns.unresolvable", ["node3"]).summary


def test_peers_name_unknown_to_one_host_is_a_warning(lab: Lab) -> None:
    faults.set_name([lab["node3"]], "node2", None)
    assert "node2" in check(lab).assert_only("dns.unresolvable", ["node3"], "warning").summary


def test_stale_entry_for_a_peer(lab: Lab) -> None:
    faults.set_name([lab["node3"]], "node2", UNUSED_ADDRESS)
    finding = check(lab).assert_only("dns.wrong_address", ["node3"], severity=None)
    assert UNUSED_ADDRESS in " ".join([finding.summary, *finding.evidence])


def test_stale_entry_for_the_master_is_an_error_and_its_new_owner_is_left_alone(lab: Lab) -> None:
    faults.set_name([lab["node3"]], "node1", lab.address("head"))
    faults.count_connections(lab.head)
    check(lab).assert_only("launch.wrong_master_addr", ["node3"])
    assert faults.connections_counted(lab.head) == 0


def test_peers_name_on_its_other_network_is_healthy(make_lab: MakeLab) -> None:
    lab = make_lab(networks=2)
    faults.set_name([lab["node3"]], "node2", lab.address("node2", network=1))
    check(lab).assert_clear()


@pytest.mark.parametrize("address", [UNUSED_ADDRESS, "127.0.0.1", "localhost"])
def test_master_address_that_is_not_the_first_hosts(lab: Lab, address: str) -> None:
    finding = check(lab, env={"MASTER_ADDR": address}).assert_only("launch.wrong_master_addr", None)
    assert address in finding.summary


def test_master_outside_the_job_is_not_probed_and_the_cure_clears_it(lab: Lab) -> None:
    faults.count_connections(lab.head)
    env = {"MASTER_ADDR": lab.address("head")}
    finding = check(lab, env=env).assert_only("launch.wrong_master_addr", None)
    assert faults.connections_counted(lab.head) == 0
    check(lab, env=env, exports=apply_cure(lab, finding)).assert_clear()


def test_master_may_be_any_host_of_the_job(lab: Lab) -> None:
    check(lab, "--master", "node2:29600").assert_clear()


@pytest.mark.parametrize("arguments", [("--master", "node1:29600"), ("-e", "MASTER_PORT=29600")])
def test_busy_port_that_the_user_asked_for_is_an_error(lab: Lab, arguments: tuple[str, str]) -> None:
    listener = faults.occupy_port(lab["node1"], 29600)
    assert "29600" in check(lab, *arguments).assert_only("port.in_use", ["node1"]).summary
    assert not faults.was_contacted(listener)


def test_busy_default_port_is_a_note(lab: Lab) -> None:
    listener = faults.occupy_port(lab["node1"], 29500)
    report = check(lab)
    report.assert_clear()
    assert ("port.in_use", ["node1"]) in [(finding.id, finding.hosts) for finding in report.findings]
    assert not faults.was_contacted(listener)


def test_placeholder_as_a_host(lab: Lab) -> None:
    finding = check(lab, hosts="<IP for Node 1>,<IP for Node 2>").assert_only("launch.placeholder", None)
    assert "<IP for Node 1>" in " ".join([finding.summary, *finding.evidence])


@pytest.mark.parametrize("setting", ["MASTER_ADDR=<master ip>", "NCCL_SOCKET_IFNAME=<interface>"])
def test_placeholder_as_a_setting(lab: Lab, setting: str) -> None:
    check(lab, "-e", setting).assert_only("launch.placeholder", None)
