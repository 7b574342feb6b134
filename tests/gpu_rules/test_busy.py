"""GPUs that other processes hold."""

import pytest

from gpu_rules.checking import HOST, check, finding_of
from machine import presets

GIB = 1 << 30


@pytest.fixture
def held(tmp_path):
    machine = presets.bridged_pair(tmp_path)
    users = [{"pid": pid, "used_bytes": 20 * GIB, "computes": True} for pid in (4121, 4122)]
    machine.gpus[1].nvml |= {"users": users, "used_bytes": 40 * GIB}
    return machine


def test_the_processes_and_their_memory_are_named(held):
    report = check(held)
    finding = report.assert_only("gpu.busy", HOST, "warning")
    assert finding.data == {"pids": [4121, 4122], "used_bytes": 40 * GIB, "devices": [held.gpus[1].address]}
    assert "40 GiB of 80 GiB" in finding.evidence[0] and "process 4121 (20 GiB)" in finding.evidence[0]
    assert report.verdict == "unknown"


def test_the_only_gpu_is_not_cleared_untested(held):
    report = check(held, env={"CUDA_VISIBLE_DEVICES": "1"})
    assert report.verdict == "unknown" and "--include-busy" in report.json["conclusion"]


@pytest.mark.parametrize(("option", "verdict"), [("--passive", "unknown"), ("--include-busy", "clear")])
def test_it_is_a_note_where_the_user_expects_it(held, option, verdict):
    report = check(held, option)
    assert (finding_of(report, "gpu.busy").severity, report.verdict) == ("note", verdict)


def test_a_gpu_that_is_not_the_jobs(held):
    report = check(held, env={"CUDA_VISIBLE_DEVICES": "0"})
    assert (report.verdict, report.findings) == ("clear", [])


def test_another_containers_processes_show_only_by_their_memory(held):
    held.gpus[1].nvml["users"] = []
    finding = check(held).assert_only("gpu.busy", HOST, "warning")
    assert finding.data["pids"] == [] and "hidden" in finding.evidence[0]


def test_a_desktops_programs_do_not_count(held):
    browser = {"pid": 900, "used_bytes": GIB // 4, "draws": True, "computes": True}
    display_server = {"pid": 800, "used_bytes": GIB, "draws": True}
    held.gpus[1].nvml |= {"users": [display_server, browser], "used_bytes": 2 * GIB, "drives_display": True}
    check(held).assert_clear()
