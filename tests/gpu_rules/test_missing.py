"""Whether the job gets its GPUs: CUDA_VISIBLE_DEVICES, the driver, and --expect-gpus."""

import pytest

from gpu_rules.checking import HOST, check, finding_of, ids, validated
from machine import Machine, presets

FIRST_UUID = "GPU-a11c1ea0-0000-4000-8000-000000000000"


@pytest.fixture
def pair(tmp_path):
    return presets.bridged_pair(tmp_path)


def seeing(machine, devices, *arguments, **env):
    return check(machine, *arguments, env={"CUDA_VISIBLE_DEVICES": devices, **env})


def opened_gpus(machine):
    log = (machine.folder / "cuda.log").read_text()
    return {int(line.split()[2]) for line in log.splitlines() if " context " in line}


@pytest.mark.parametrize(
    "devices",
    ["2", "", ",", "-1", "NoDevFiles", "all", "7,0", "0,0", "GPU-deadbeef", "GPU-a11c", "MIG-deadbeef"],
)
def test_a_list_that_leaves_no_gpu(pair, devices):
    finding = seeing(pair, devices).assert_only("gpu.missing", HOST)
    assert "no GPU" in finding.summary and finding.confidence == "proven"
    assert finding.data == {"gpus": 0, "variable": "CUDA_VISIBLE_DEVICES"}


@pytest.mark.parametrize("devices", ["0,2,1", "0-1", "0 1", f"0,{FIRST_UUID}", "0,-1,1"])
def test_a_list_that_cuda_cuts_short(pair, devices):
    finding = seeing(pair, devices).assert_only("gpu.missing", HOST, "warning")
    assert "only GPU 0" in finding.summary and finding.data["gpus"] == 1


@pytest.mark.parametrize("devices", ["1", "1,0", "0, 1", "0,1,", "0,-1", FIRST_UUID, "GPU-a11c1ea1"])
def test_a_sound_list(pair, devices):
    seeing(pair, devices).assert_clear()


def test_a_job_without_nccl_may_hide_the_gpus(pair):
    report = seeing(pair, "", "--for", "gloo")
    report.assert_clear()
    assert "network only" in report.json["conclusion"]


def test_an_order_that_cuda_does_not_know(pair):
    finding = check(pair, env={"CUDA_DEVICE_ORDER": "pci"}).assert_only("gpu.missing", HOST)
    assert finding.remedies[0]["command"] == "export CUDA_DEVICE_ORDER=PCI_BUS_ID"


@pytest.mark.parametrize(("env", "expected"), [({}, {1}), ({"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, {0})])
def test_unlike_gpus_are_numbered_as_cuda_does(tmp_path, env, expected):
    machine = presets.desktop(tmp_path)
    machine.gpus[0].nvml["name"] = "NVIDIA GeForce RTX 3060"
    machine.standin |= {"fastest_first": [1, 0], "cuda_log": str(tmp_path / "cuda.log")}
    seeing(machine, "0", **env).assert_clear()
    assert opened_gpus(machine) == expected


def test_indices_count_only_the_gpus_that_a_cgroup_allows(pair):
    pair.gpus[0].nvml["open_status"] = 4
    assert "gpu.missing" not in ids(seeing(pair, "0"))
    assert "gpu.missing" in ids(seeing(pair, "1"))


def test_mig_devices_are_unknown(pair):
    pair.gpus[0].nvml["mig"] = True
    report = seeing(pair, "MIG-0123abcd-0000-4000-8000-000000000000", "--expect-gpus", "7")
    assert (report.verdict, report.problems) == ("unknown", []) and "MIG" in report.json["conclusion"]


def test_gpus_on_the_bus_with_no_driver(pair):
    pair.driver = ""
    assert "not loaded" in check(pair).assert_only("gpu.missing", HOST).evidence[0]


def test_a_container_that_was_given_no_gpu(pair):
    pair.standin["gpus"] = []
    assert "--gpus all" in check(pair).assert_only("gpu.missing", HOST).remedies[0]["summary"]


def test_a_failing_driver_in_a_sandbox_is_not_taken_for_no_gpu(tmp_path):
    report = check(Machine(tmp_path, standin={"nvml_init_status": 999}))
    assert report.verdict == "unknown" and "NVML failed" in report.json["conclusion"]


def test_expected_gpus(pair):
    check(pair, "--expect-gpus", "2").assert_clear()
    check(pair, "--expect-gpus", "1").assert_clear()
    for more in [(), ("--only", "net"), ("--for", "gloo"), ("--passive",)]:
        finding = check(pair, "--expect-gpus", "3", *more).assert_only("gpu.missing", HOST)
        assert finding.data == {"gpus": 2, "expected_gpus": 3}
    assert "hides" in seeing(pair, "1", "--expect-gpus", "2").assert_only("gpu.missing", HOST).evidence[0]


def test_a_gpu_that_is_closed_to_compute_is_not_counted(pair):
    pair.gpus[1].nvml["compute_mode"] = "prohibited"
    assert finding_of(check(pair, "--expect-gpus", "2"), "gpu.missing").data["gpus"] == 1


def test_expected_gpus_in_a_snapshot_and_in_a_tree(pair):
    snapshot = pair.run("check").snapshot_file
    for count, expected in [("2", []), ("4", ["gpu.missing"])]:
        assert ids(check(pair, "--from", snapshot, "--expect-gpus", count)) == expected
        assert ids(validated(pair.run_on_tree("check", "--json", "--expect-gpus", count))) == expected


@pytest.mark.parametrize("count", ["0", "-1", "eight", "1e9"])
def test_a_bad_count_is_refused(pair, count):
    outcome = pair.run("check", f"--expect-gpus={count}")
    assert outcome.status == 2 and "--expect-gpus" in outcome.stderr
