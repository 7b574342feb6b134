"""What other people recorded on healthy machines raises no alarm."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

from gpu_rules.checking import check, ids, pairs_of, status_of, validated
from lab.report import EXIT_STATUS
from machine import Machine, presets
from machine.runner import with_root

ACS_BITS = ["SrcValid", "TransBlk", "ReqRedir", "CmpltRedir", "UpstreamFwd", "EgressCtrl", "DirectTrans"]


def test_every_sysfs_tree(captures, tmp_path):
    archives = sorted((captures / "sysfs").glob("*.tar.gz"))
    assert archives
    for archive in archives:
        tree = tmp_path / archive.name
        tree.mkdir()
        subprocess.run(["tar", "-xf", archive, "-C", tree], check=True)
        for command in ("check", "topo"):
            report = validated(with_root(tree, tmp_path, [command, "--json"], {}))
            assert not report.problems and status_of(report, "pcie.acs")[0] == "skipped", archive
            drawn = with_root(tree, tmp_path, [command], {})
            assert drawn.status == EXIT_STATUS[report.verdict] and drawn.stdout and not drawn.stderr, archive


def from_lspci(folder, text):
    """The bridges and GPUs that `lspci -vvv` lists."""
    machine, bridge_to = Machine(folder), {}
    for block in re.split(r"\n(?=\w\w:\w\w\.\w )", text):
        address, parent = f"0000:{block[:7]}", bridge_to.get(block[:2])
        if bus := re.search(r"secondary=(\w\w)", block):
            device = bridge_to[bus[1]] = machine.add_bridge(address, parent, acs=None)
        elif block[8:].startswith("3D controller"):
            device = machine.add_gpu(address, parent)
        else:
            continue
        for register, prefix in [("LnkCap", "max_"), ("LnkSta", "")]:
            if link := re.search(rf"{register}:.*Speed ([\d.]+)GT/s.*Width x(\d+)", block):
                setattr(device, f"{prefix}speed", float(link[1]))
                setattr(device, f"{prefix}width", int(link[2]))
        if acs := re.search(r"ACSCtl:(.*)", block):
            device.acs = sum(1 << bit for bit, name in enumerate(ACS_BITS) if f"{name}+" in acs[1])
    return machine


def test_an_hgx_whose_acs_is_on_only_above_its_nvswitches(captures, tmp_path):
    machine = from_lspci(tmp_path, (captures / "lspci/hgx-h100-pex890xx.vvv.txt").read_text())
    assert len(machine.gpus) == 8 and any(bridge.acs and bridge.acs & 0x04 for bridge in machine.bridges)
    report = validated(machine.run_on_tree("check", "-e", "NCCL_P2P_LEVEL=SYS"))
    assert not report.findings and status_of(report, "pcie.acs")[0] == "passed", str(report)


def described_by(folder, file):
    """A guest with the GPUs and NVLinks that a topology file gives."""
    machine = Machine(folder, virtual=True)
    for pci in ElementTree.parse(file).iter("pci"):
        if pci.get("class", "").startswith("0x03"):
            links = [
                {"active": True, "remote": it.get("target"), "to_switch": it.get("tclass") == "0x068000"}
                for it in pci.findall("gpu/nvlink")
                for _ in range(int(it.get("count")))
            ]
            machine.add_gpu(pci.get("busid").lower(), None, nvlinks=links)
    return machine


@pytest.mark.parametrize(
    "name", ["aws-p4de-24xlarge", "azure-ndv5", "oci-h100", "dump-2xa100-pcie-roce", "dump-4xrtx4090-socket"]
)
def test_a_topology_file_fits_its_own_machine_and_no_other(captures, tmp_path, name):
    file = captures / f"nccl-topo/{name}.xml"
    arguments = ["--passive", "-e", f"NCCL_TOPO_FILE={file}"]
    own = check(described_by(tmp_path, file), *arguments)
    assert pairs_of(own, "path") and not own.findings, str(own)
    assert ids(check(presets.two_switches(tmp_path), *arguments)) == ["nccl.bad_topology_file"]
