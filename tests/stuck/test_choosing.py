"""Which job is looked at, and what is said when that is not clear."""

import pytest

from lab import ROOT, Lab, MakeLab
from stuck.asking import StandIn, check_named, install, rank_variables, run_stuck, stuck


@pytest.fixture
def host(make_lab: MakeLab) -> Lab:
    return make_lab(1, console="node1")


def test_no_ranks_of_this_user(host: Lab) -> None:
    StandIn(host.console, rank_variables(0, 1), "listen:29500", user=ROOT)
    StandIn(host.console, {}, "listen:8080")
    StandIn(host.console, rank_variables(0, 1))
    report = stuck(host, hosts="")
    assert (report.verdict, report.findings) == ("unknown", [])
    done = run_stuck(host, "-q")
    assert done.returncode == 3 and "no running rank of yours was found on node1" in done.stdout


def test_bad_pids(host: Lab) -> None:
    foreign = StandIn(host.console, rank_variables(0, 1), "listen:29500", user=ROOT)
    idle = StandIn(host.console, {})
    refusals = {
        "x": "takes a process id",
        "0": "takes a process id",
        "99999999999999999999": "takes a process id",
        "node9:5": "not among the hosts",
        "4000000": "no process 4000000 on node1",
        str(foreign.pid): "another user",
        str(idle.pid): "is not a rank",
    }
    for pid, words in refusals.items():
        done = run_stuck(host, "--pid", pid)
        assert (done.returncode, done.stdout) == (2, "") and words in done.stderr, done


def test_pid_chooses_among_jobs(host: Lab) -> None:
    whole = StandIn(host.console, rank_variables(0, 1, 29500), "listen:29500")
    half = StandIn(host.console, rank_variables(0, 2, 29600, "127.0.0.1"), "listen:29600")
    report = stuck(host, hosts="")
    reason = check_named(report, "app.slow_rank")["reason"]
    assert report.verdict == "unknown" and f"--pid {whole.pid} " in reason and f"--pid {half.pid} " in reason
    stuck(host, "--pid", str(half.pid), hosts="").assert_only("app.rank_died", ["node1"])
    both = run_stuck(host, "--pid", str(whole.pid), "--pid", str(half.pid))
    assert both.returncode == 2 and "2 jobs" in both.stderr


def test_ranks_on_hosts_not_named_are_not_called_dead(make_lab: MakeLab) -> None:
    lab = make_lab(3)
    StandIn(lab["node1"], rank_variables(0, 2), "listen:29500")
    StandIn(lab["node2"], rank_variables(1, 2), "dial:node1:29500")
    report = stuck(lab, hosts="node1,node3")
    assert (report.verdict, report.problems) == ("unknown", [])
    assert "rank 1 of 2 was not found" in check_named(report, "app.rank_died")["reason"]


def test_details_hold_only_the_jobs_variables_and_no_control_codes(host: Lab) -> None:
    env = rank_variables(0, 1) | {"NCCL_HOSTID": "a\x1b[2Jb", "API_TOKEN": "hunter2"}
    rank = StandIn(host.console, env, "listen:29500", before="ulimit -Sn 2000")
    done = run_stuck(host, "-v")
    text = " ".join(done.stdout.split())
    assert done.returncode == 3 and f"rank 0, process {rank.pid} on node1" in text, done
    assert "NCCL_HOSTID=a" in text and "of 2000 files" in text
    assert "\x1b" not in text and "hunter2" not in text
    assert rank.visits() == 0


@pytest.mark.slow
def test_hosts_started_with_different_sizes(lab: Lab) -> None:
    for number, size in enumerate([3, 3, 4]):
        StandIn(lab.nodes[number], rank_variables(number, size), "listen:40000")
    stuck(lab).assert_only("app.collective_mismatch", ["node3"])


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [[(0, 2), (1, 3)], [(0, 3), (1, 3), (1, 3)]], ids=["sizes", "numbers"])
def test_ranks_of_one_host_that_do_not_add_up(host: Lab, ranks) -> None:
    for number, size in ranks:
        StandIn(host.console, rank_variables(number, size), "listen:0")
    stuck(host, hosts="").assert_only("app.collective_mismatch", ["node1"])


@pytest.mark.slow
def test_a_rank_with_no_socket_has_not_joined(host: Lab) -> None:
    StandIn(host.console, rank_variables(0, 2), "listen:29500")
    late = StandIn(host.console, rank_variables(1, 2))
    assert stuck(host, hosts="").assert_only("app.slow_rank", ["node1"], "warning").data["pid"] == late.pid


@pytest.mark.slow
def test_pid_takes_a_process_that_was_not_recognised(host: Lab) -> None:
    rank = StandIn(host.console, {}, "listen:40000")
    report = stuck(host, "--pid", str(rank.pid), hosts="")
    assert (report.verdict, report.problems) == ("unknown", [])
    assert report.json["coverage"].startswith("1 rank")
    assert check_named(report, "app.rank_died")["status"] == "skipped"


@pytest.mark.slow
def test_mpirun_and_its_daemons_are_not_ranks(make_lab: MakeLab) -> None:
    lab = make_lab(2)
    script = [install(node, "standin_rank.py") for node in lab.nodes][0]
    command = f"mpirun -H node1:2,node2:2 --bind-to none /usr/bin/python3 {script} listen:0"
    mpirun = lab["node1"].start(command, lab.user)
    assert all(mpirun.stdout.readline() for _ in range(4))
    report = stuck(lab)
    assert (report.verdict, report.problems) == ("unknown", [])
    assert report.json["coverage"].startswith("4 ranks")
