"""NCCL's RAS service, played by a stand-in on each host's loopback."""

import pytest

from lab import Lab, MakeLab
from stuck.asking import StandIn, check_named, rank_variables, stuck

REPORT = """Job summary
===========

Communicators... (0.001s)
=============

Errors
======

Warnings
========

#0-0 (00000000000000ab) MISMATCH
  Communicator ranks have different AllReduce operation counts
  Rank 0 has launched up to operation {count}1 -- GPU 0 managed by process 1 on node {first}
  Rank 1 has launched up to operation {count}0 -- GPU 0 managed by process 2 on node {second}

"""
RAS = "ras:28028:/opt/report"


@pytest.fixture
def pair(make_lab: MakeLab) -> Lab:
    return make_lab(2)


def start_job(lab: Lab, count: str, *sockets: str, **env: str) -> StandIn:
    report = REPORT.format(count=count, first=lab.address("node1"), second=lab.address("node2"))
    lab["node1"].write("/opt/report", report)
    first = StandIn(lab["node1"], rank_variables(0, 2) | env, *sockets, "listen:29500")
    StandIn(lab["node2"], rank_variables(1, 2) | env, "listen:40000")
    return first


def test_a_rank_behind_in_its_collectives(pair: Lab) -> None:
    first = start_job(pair, "7", RAS)
    finding = stuck(pair).assert_only("app.slow_rank", ["node2"])
    assert "AllReduce" in finding.evidence[0] and "70 by rank 1" in finding.evidence[0]
    assert first.visits() == 2


def test_counts_that_move_are_healthy_on_the_port_that_the_job_names(pair: Lab) -> None:
    start_job(pair, "{n}", "ras:28100:/opt/report", NCCL_RAS_ADDR="localhost:28100")
    report = stuck(pair)
    report.assert_clear()
    assert check_named(report, "app.collective_mismatch")["status"] == "passed"


@pytest.mark.parametrize("shared", [False, True], ids=["owned", "shared"])
def test_a_port_of_another_process_is_left_alone(pair: Lab, shared: bool) -> None:
    first = start_job(pair, "7", *([RAS] if shared else []))
    stranger = StandIn(pair["node1"], {}, RAS)
    report = stuck(pair)
    assert (report.verdict, report.problems) == ("unknown", [])
    reason = check_named(report, "app.collective_mismatch")["reason"]
    assert ("outside this job" if shared else "no rank runs") in reason
    assert (stranger.visits(), first.visits()) == (0, 0)
