"""--for mpi: the paths that mpirun and its daemons take, held against real Open MPI jobs."""

from lab import USER, Lab, MakeLab, faults, jobs
from lab.runner import apply_cure, check

FOR_MPI = ("--for", "mpi")
FOR_NCCL_UNDER_MPI = ("--for", "nccl,mpi", "--skip", "gpu.missing")


def test_healthy_cluster_is_clear_and_runs_a_job(lab: Lab) -> None:
    outcome = jobs.open_mpi(lab, jobs.PASS_S)
    assert outcome.passed, outcome.log
    check(lab, *FOR_MPI).assert_clear()


def test_first_host_cannot_log_in_to_another(lab: Lab) -> None:
    keys = f"{USER.home}/.ssh/authorized_keys"
    key = lab["node3"].path(keys).read_text()
    lab["node3"].write(keys, f'from="{lab.address("head")}" {key}', 0o600, USER)
    assert not jobs.open_mpi(lab, jobs.HANG_S).passed
    check(lab).assert_clear()
    assert check(lab, *FOR_MPI).assert_only("launch.ssh", ["node3"]).data["reason"] == "bad_key"


def test_first_host_does_not_know_the_others_keys(lab: Lab) -> None:
    known_hosts = f"{USER.home}/.ssh/known_hosts"
    lab["node1"].write(known_hosts, "", 0o600, USER)
    assert check(lab, *FOR_MPI).assert_only("launch.ssh", None).data["reason"] == "unknown_host_key"
    assert lab["node1"].path(known_hosts).read_text() == ""


def test_daemons_cannot_call_back(lab: Lab) -> None:
    faults.firewall(lab["node1"], [(1024, 29999)])
    assert not jobs.open_mpi(lab, jobs.HANG_S).passed
    finding = check(lab, *FOR_MPI).assert_only("port.blocked", ["node1"])
    assert finding.data["open_ports"] == [[1024, 29999]]


def test_ports_from_1024_blocked_while_the_ephemeral_range_is_open(make_lab: MakeLab) -> None:
    lab = make_lab(2)
    for node in lab.nodes:
        faults.firewall(node, [faults.RENDEZVOUS, faults.EPHEMERAL])
    finding = check(lab, *FOR_MPI).assert_only("port.blocked", ["node1", "node2"])
    assert not jobs.open_mpi(lab, jobs.HANG_S).passed
    cured = jobs.open_mpi(lab, jobs.PASS_S, apply_cure(lab, finding))
    assert cured.passed, f"after {finding.cure}\n{cured.log}"


def test_same_docker0_address_everywhere_breaks_open_mpi(make_lab: MakeLab) -> None:
    # Unlike NCCL and Gloo, Open MPI uses docker0, and so connects to itself in place of its peer.
    lab = make_lab(2)
    for node in lab.nodes:
        faults.add_interface(node, "docker0", faults.DOCKER_ADDRESS)
    assert not jobs.open_mpi(lab, jobs.HANG_S).passed
    finding = check(lab, *FOR_MPI).assert_only("net.wrong_interface", ["node1", "node2"])
    cured = jobs.open_mpi(lab, jobs.PASS_S, apply_cure(lab, finding))
    assert cured.passed, f"after {finding.cure}\n{cured.log}"


def test_docker0_left_out_by_an_include_list_is_healthy(lab: Lab) -> None:
    for node in lab.nodes:
        faults.add_interface(node, "docker0", faults.DOCKER_ADDRESS)
    exports = "export OMPI_MCA_btl_tcp_if_include=10.10.0.0/24 OMPI_MCA_oob_tcp_if_include=eth0"
    outcome = jobs.open_mpi(lab, jobs.PASS_S, exports)
    assert outcome.passed, outcome.log
    check(lab, *FOR_MPI, exports=exports).assert_clear()


def test_variable_exported_only_in_the_callers_shell(lab: Lab) -> None:
    report = check(lab, *FOR_NCCL_UNDER_MPI, env={"NCCL_SOCKET_IFNAME": "eth0"})
    finding = report.assert_only("launch.env_not_forwarded", None, severity=None)
    assert "NCCL_SOCKET_IFNAME" in finding.summary
    assert "-x NCCL_SOCKET_IFNAME" in str(finding.remedies)


def test_variable_given_with_e_counts_as_forwarded(lab: Lab) -> None:
    check(lab, *FOR_NCCL_UNDER_MPI, "-e", "NCCL_SOCKET_IFNAME=eth0").assert_clear()


def test_variable_that_every_host_sets_itself_needs_no_forwarding(lab: Lab) -> None:
    for node in lab.nodes:
        node.write("/etc/nccl.conf", "NCCL_SOCKET_IFNAME=eth0\n")
    check(lab, *FOR_NCCL_UNDER_MPI, env={"NCCL_SOCKET_IFNAME": "eth0"}).assert_clear()


def test_exported_variable_is_no_problem_without_mpirun(lab: Lab) -> None:
    check(lab, env={"NCCL_SOCKET_IFNAME": "eth0"}).assert_clear()
