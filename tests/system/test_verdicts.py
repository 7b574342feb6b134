"""What `clear` takes on hosts that have no GPU, or that do not answer."""

import pytest

from lab import INSTALLED
from lab.runner import check
from machine import presets

NODES = ["node1", "node2"]


@pytest.fixture
def pair(make_lab):
    return make_lab(2)


def allclear(lab, command, *arguments):
    return lab.start([INSTALLED, command, "-H", lab.host_list, *arguments]).wait()


def test_hosts_with_no_gpu_are_clear_for_their_network_only(pair):
    done = allclear(pair, "check")
    last = done.stdout.splitlines()[-1]
    assert done.returncode == 0 and last.startswith("All clear") and "for the network only" in last


def test_a_job_that_needs_gpus_is_warned(pair):
    report = check(pair, "--for", "nccl")
    report.assert_only("gpu.missing", NODES, "warning")
    assert report.verdict == "degraded"
    check(pair, "--expect-gpus", "8").assert_only("gpu.missing", NODES)


def test_libraries_that_run_inferred_ask_for_no_gpu(pair):
    done = allclear(pair, "run", "--strict", "--print", "--", "hostname")
    assert done.returncode == 0 and "gpu.missing" not in done.stderr, done.stderr


@pytest.mark.parametrize("area", ["gpu", "rdma", "efa", "p2p,nvlink"])
def test_nothing_checked_is_unknown(pair, area):
    report = check(pair, "--only", area)
    assert report.verdict == "unknown" and "nothing was checked" in report.json["conclusion"]


@pytest.mark.parametrize("command", [["topo"], ["bench", "gpu"], ["fix", "gpu"]], ids=" ".join)
def test_no_other_command_passes_with_nothing_to_check(pair, command):
    done = allclear(pair, *command)
    assert done.returncode == 3 and "All clear" not in done.stdout, done.stdout


def test_env_does_not_vouch_for_paths_that_it_did_not_test(pair):
    assert "No setting is needed" in allclear(pair, "env").stderr
    assert "No setting was found" in allclear(pair, "env", "--passive").stderr


def test_a_dead_host_is_never_clear(pair, tmp_path):
    presets.bridged_pair(tmp_path, hostname="node1").give_to(pair["node1"])
    pair["node2"].stop_sshd()
    for selection in [("--only", "gpu"), ("--only", "nccl"), ("--only", "efa"), ("--skip", "launch,host")]:
        report = check(pair, *selection)
        assert report.verdict == "unknown" and "node2" in report.json["conclusion"], str(report)


def test_one_host_lacks_the_gpus_of_the_others(pair, tmp_path):
    presets.bridged_pair(tmp_path, hostname="node1").give_to(pair["node1"])
    check(pair).assert_only("gpu.missing", ["node2"])
