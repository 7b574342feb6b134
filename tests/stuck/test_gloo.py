"""Real Gloo jobs, hung in different ways."""

import pytest

from lab import Lab, MakeLab, Process, faults, jobs
from stuck.asking import await_socket, install, rank_variables, stuck


def start_ranks(lab: Lab, python: str, count: int | None = None, **env: str) -> list[Process]:
    """One rank on each of the first `count` nodes, of a job that has one on every node."""
    env["OMP_NUM_THREADS"] = "1"
    # Under a shell, as in a batch script. The lab's nsenter would stop with a rank that was its own child.
    ranks = [
        node.start(
            f"'{python}' {install(node, 'gloo_loop.py')}; exit",
            lab.user,
            rank_variables(rank, len(lab.nodes)) | env,
        )
        for rank, node in enumerate(lab.nodes[:count])
    ]
    await_line(ranks, "imported")
    return ranks


def await_line(ranks: list[Process], word: str) -> None:
    for rank in ranks:
        assert any(word in line for line in rank.stdout), rank.stderr.read()


def assert_finishes(lab: Lab, ranks: list[Process]) -> None:
    lab["node1"].write("/tmp/enough", "")
    for done in [rank.wait() for rank in ranks]:
        assert done.returncode == 0, done.stderr


def test_blocked_ports(make_lab: MakeLab, torch_python: str) -> None:
    lab = make_lab(3, visible=jobs.python_folders(torch_python))
    faults.firewall(lab["node2"], [faults.RENDEZVOUS, (20000, 20999)])
    start_ranks(lab, torch_python)
    await_socket(lab, "syn-sent")
    finding = stuck(lab).assert_only("port.blocked", ["node2"])
    assert finding.confidence == "proven" and finding.is_open(20500)
    assert "SYN-SENT" in finding.evidence[0] and "rank 1" in finding.evidence[0]


def test_black_hole_on_the_interface_that_only_the_ranks_name(make_lab: MakeLab, torch_python: str) -> None:
    lab = make_lab(3, mtu=9000, networks=2, visible=jobs.python_folders(torch_python))
    lab.manage_over_second_network()
    faults.swallow_large_packets(lab, "node2")
    start_ranks(lab, torch_python, GLOO_SOCKET_IFNAME="eth0")
    await_socket(lab, "established", "backoff")
    finding = stuck(lab, GLOO_SOCKET_IFNAME="eth1").assert_only("net.mtu_black_hole", ["node2"])
    assert finding.confidence == "proven" and "send queue" in finding.evidence[0]
    assert any("-e GLOO_SOCKET_IFNAME=eth0" in remedy["command"] for remedy in finding.remedies)


def test_a_healthy_job_then_a_stopped_rank_then_the_end(make_lab: MakeLab, torch_python: str) -> None:
    lab = make_lab(2, visible=jobs.python_folders(torch_python))
    ranks = start_ranks(lab, torch_python)
    await_line(ranks, "joined")
    healthy = stuck(lab)
    healthy.assert_clear()
    assert healthy.json["coverage"].startswith("2 ranks") and healthy.json["measurements"]

    pid = min(pid for pid, argv in lab["node2"].processes().items() if argv[0] == torch_python)
    lab["node2"].run(f"kill -STOP {pid}")
    finding = stuck(lab).assert_only("app.slow_rank", ["node2"])
    assert (finding.data["rank"], finding.data["pid"]) == (1, pid)
    lab.paste(finding.remedies[0]["command"])
    assert_finishes(lab, ranks)


def test_ranks_that_wait_for_each_other_are_not_clear(make_lab: MakeLab, torch_python: str) -> None:
    lab = make_lab(2, visible=jobs.python_folders(torch_python))
    await_line(start_ranks(lab, torch_python, ABSENT_RANK="1"), "joined")
    report = stuck(lab)
    assert (report.verdict, report.problems) == ("unknown", []) and "no progress" in report.json["conclusion"]


def test_a_rank_that_never_started(make_lab: MakeLab, torch_python: str) -> None:
    lab = make_lab(2, visible=jobs.python_folders(torch_python))
    start_ranks(lab, torch_python, count=1)
    await_socket(lab, "established")
    assert stuck(lab).assert_only("app.rank_died", ["node2"]).data["rank"] == 1


@pytest.mark.slow
def test_torchrun_and_its_workers_are_one_job(make_lab: MakeLab, torch_python: str) -> None:
    lab = make_lab(2, visible=jobs.python_folders(torch_python))
    torchrun = [torch_python, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=2"]
    launchers = [
        node.start(
            [*torchrun, f"--node-rank={number}", "--master-addr=node1", install(node, "gloo_loop.py")],
            lab.user,
            {"OMP_NUM_THREADS": "1"},
        )
        for number, node in enumerate(lab.nodes)
    ]
    await_line(launchers, "joined")
    launcher = next(pid for pid, argv in lab["node2"].processes().items() if "torch.distributed.run" in argv)
    for choice in ((), ("--pid", f"node2:{launcher}")):
        report = stuck(lab, *choice)
        report.assert_clear()
        assert report.json["coverage"].startswith("4 ranks")
    assert_finishes(lab, launchers)
