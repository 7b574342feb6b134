"""Whether NCCL, its files and the job fit the machine: each fault beside a healthy look-alike."""

import pytest

from gpu_rules.checking import HOST, check, check_edited, finding_of, ids
from lab.runner import check as check_lab
from machine import STANDINS, libraries, presets

PYTORCH_WANTS = "nvidia-nccl-cu12==2.27.3"


def with_wheel(machine, release, requirement=None):
    return check(machine, env=libraries.virtual_environment(machine.folder / release, release, requirement))


def test_a_driver_of_an_older_major_cuda(machine):
    machine.driver, machine.cuda = "535.154.05", 12020
    with_wheel(machine, "2.27.3+cuda12.9").assert_clear()
    with_wheel(machine, "2.27.3+cuda13.0").assert_only("gpu.driver_too_old", HOST)


def test_the_systems_nccl_may_not_be_the_jobs(machine):
    def install(snapshot):
        library = {"path": "/usr/lib/libnccl.so.2", "place": "system", "version": "2.28.9", "cuda": 13000}
        snapshot["hosts"][0]["facts"]["nccl_libraries"] = [library]

    machine.driver, machine.cuda = "535.154.05", 12020
    check_edited(machine, install).assert_only("gpu.driver_too_old", HOST, "warning")


def test_an_nccl_older_than_the_gpu(hgx):
    check(hgx, "--nccl-version", "2.14.3").assert_only("nccl.too_old", HOST, "warning")
    check(hgx, "--nccl-version", "2.15.1").assert_clear()


def test_another_nccl_than_pytorch_wants(machine):
    with_wheel(machine, "2.21.5+cuda12.4", PYTORCH_WANTS).assert_only("nccl.wrong_library", HOST, "warning")
    assert not with_wheel(machine, "2.27.3+cuda12.9", PYTORCH_WANTS).findings
    newer = with_wheel(machine, "2.28.3+cuda12.9", PYTORCH_WANTS)
    assert finding_of(newer, "nccl.wrong_library").severity == "note"


def test_an_old_nccl_on_the_library_path_does_not_reach_pytorch(machine, tmp_path):
    env = libraries.virtual_environment(tmp_path / "venv", "2.27.3+cuda12.9", PYTORCH_WANTS)
    env["LD_LIBRARY_PATH"] = f"{libraries.nccl(tmp_path / 'lib', '2.18.5+cuda11.8')}:{STANDINS}"
    report = check(machine, "--passive", env=env)
    assert not report.findings and report.json["predictions"]["gpubox"]["nccl"]["version"] == "2.27.3"


def test_a_preloaded_nccl_does_reach_pytorch(machine, tmp_path):
    env = libraries.virtual_environment(tmp_path / "venv", "2.27.3+cuda12.9", PYTORCH_WANTS)
    env["LD_PRELOAD"] = str(libraries.nccl(tmp_path / "lib", "2.18.5+cuda11.8") / "libnccl.so.2")
    report = check(machine, "--passive", env=env)
    assert "LD_PRELOAD" in finding_of(report, "nccl.wrong_library").remedies[0]["summary"]
    assert report.json["predictions"]["gpubox"]["nccl"]["version"] == "2.18.5"


def with_file(machine, variable, content):
    (machine.folder / "file.xml").write_text(content)
    return check(machine, "-e", f"{variable}={machine.folder}/file.xml")


def topology(addresses, inside=""):
    gpus = "".join(f'<pci busid="{it}" class="0x030200">{inside}</pci>' for it in addresses)
    return f'<system version="1"><cpu numaid="0">{gpus}</cpu></system>'


def test_a_topology_file_of_another_machine(machine):
    own = [gpu.address for gpu in machine.gpus]
    with_file(machine, "NCCL_TOPO_FILE", topology(own)).assert_clear()
    with_file(machine, "NCCL_TOPO_FILE", topology([*own, "0000:f0:00.0"])).assert_clear()
    report = with_file(machine, "NCCL_TOPO_FILE", topology(["0000:f0:00.0"]))
    finding = report.assert_only("nccl.bad_topology_file", HOST, "warning")
    assert finding.remedies[0]["command"] == "unset NCCL_TOPO_FILE"


@pytest.mark.parametrize(("count", "expected"), [(12, []), (4, ["nccl.bad_topology_file"])])
def test_a_topology_files_nvlinks(tmp_path, count, expected):
    machine = presets.bridged_pair(tmp_path)
    content = topology([gpu.address for gpu in machine.gpus], f'<gpu><nvlink count="{count}"/></gpu>')
    assert ids(with_file(machine, "NCCL_TOPO_FILE", content)) == expected


def test_a_file_that_nccl_cannot_parse_stops_it_and_a_missing_one_does_not(machine):
    with_file(machine, "NCCL_TOPO_FILE", "<system><cpu>").assert_only("nccl.bad_topology_file", HOST)
    check(machine, "-e", "NCCL_TOPO_FILE=/gone.xml").assert_only("nccl.bad_topology_file", HOST, "warning")


@pytest.mark.parametrize(("gpus", "expected"), [(8, []), (16, ["nccl.bad_topology_file"])])
def test_a_graph_file(machine, gpus, expected):
    ring = "".join(f'<gpu dev="{it:x}"/>' for it in range(gpus))
    content = f'<graphs version="1"><graph id="0"><channel>{ring}</channel></graph></graphs>'
    assert ids(with_file(machine, "NCCL_GRAPH_FILE", content)) == expected


def test_more_ranks_than_gpus(machine):
    check(machine, "-H", "gpubox:8").assert_clear()
    report = check(machine, "-H", "gpubox:8", env={"CUDA_VISIBLE_DEVICES": "0,1"})
    assert report.assert_only("launch.too_many_ranks", HOST).data == {"ranks": 8, "gpus": 2}


def test_a_numa_node_without_memory(machine):
    machine.numa_memory[1] = 0
    finding = check(machine, "--nccl-version", "2.26.2").assert_only("host.cumem_numa", HOST, "warning")
    assert finding.data["devices"] == [gpu.address for gpu in machine.gpus[4:]]
    check(machine, "--nccl-version", "2.26.2", "-e", finding.remedies[0]["command"].split()[1]).assert_clear()
    check(machine, "--nccl-version", "2.22.3").assert_clear()
    check(machine, "--nccl-version", "2.26.2", "-e", "NCCL_CUMEM_ENABLE=0").assert_clear()


@pytest.mark.parametrize(("release", "expected"), [("2.26.2", ["host.cumem_numa"]), ("2.26.3", [])])
def test_a_container_that_forbids_numa_calls(machine, release, expected):
    def forbid(snapshot):
        snapshot["hosts"][0]["facts"]["platform"]["numa_calls_allowed"] = False

    assert ids(check_edited(machine, forbid, "--nccl-version", release)) == expected


@pytest.mark.parametrize("difference", [None, "NVIDIA driver", "GPU count"])
def test_drift_between_hosts(lab, tmp_path, difference):
    for node in lab.nodes:
        machine = presets.desktop(tmp_path)
        if node is lab.nodes[1] and difference == "NVIDIA driver":
            machine.driver = "570.86.15"
        if node is lab.nodes[1] and difference == "GPU count":
            machine.devices.pop()
        machine.give_to(node)
    report = check_lab(lab)
    if difference:
        assert report.assert_only("cluster.drift", ["node2"], "warning").data["property"] == difference
    else:
        report.assert_clear()
        assert "6 GPUs" in report.json["coverage"]
