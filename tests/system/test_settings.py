"""host.*, nccl.* and cluster.drift: limits, variables and libraries."""

import os
from pathlib import Path

import pytest

from lab import USER, Lab, MakeLab, faults
from lab.runner import SNAPSHOT, check

ON_LIBRARY_PATH = ("LD_LIBRARY_PATH", "/opt/nccl/lib", "/opt/nccl/lib")
IN_A_WHEEL = ("VIRTUAL_ENV", "/opt/venv", "/opt/venv/lib/python3.12/site-packages/nvidia/nccl/lib")


def install_nccl(lab: Lab, folder: str, libraries: list[Path]) -> None:
    for node, library in zip(lab.nodes, libraries, strict=True):
        node.mkdir(folder)
        os.symlink(library, node.path(f"{folder}/libnccl.so.2"))


def test_shared_memory_of_dockers_default_size(lab: Lab) -> None:
    faults.shrink_shared_memory(lab["node2"], "64m")
    check(lab).assert_only("host.shm_too_small", ["node2"], severity=None)


def test_low_limit_on_open_files(lab: Lab) -> None:
    faults.limit_open_files(lab["node2"], 128)
    assert "128" in check(lab).assert_only("host.nofile", ["node2"], severity=None).summary


def test_usual_limit_on_open_files_is_healthy_and_enough_for_a_port_search(lab: Lab) -> None:
    for node in lab.nodes:
        faults.limit_open_files(node, 1024)
    faults.firewall(lab["node2"], [faults.RENDEZVOUS, (47111, 47174)])
    finding = check(lab).assert_only("port.blocked", ["node2"])
    assert finding.data["open_ports"] == [[29500, 29500], [47111, 47174]]


@pytest.mark.parametrize(
    ("typed", "meant"), [("NCCL_SOCKET_IFNAM", "NCCL_SOCKET_IFNAME"), ("NCCL_IB_DISABLED", "NCCL_IB_DISABLE")]
)
def test_misspelt_variable_gets_a_suggestion(lab: Lab, typed: str, meant: str) -> None:
    summary = check(lab, env={typed: "1"}).assert_only("nccl.bad_setting", None, "warning").summary
    assert typed in summary
    assert meant.lower() in summary.lower().partition("did you mean")[2]


@pytest.mark.parametrize("setting", ["NCCL_SOCKET_PORT_RANGE=40000-40999", "NCCL_IB_DISABLE=true"])
def test_setting_that_does_nothing(lab: Lab, setting: str) -> None:
    finding = check(lab, "-e", setting).assert_only("nccl.bad_setting", None, "warning")
    assert setting.split("=")[0] in finding.summary


def test_misspelling_in_one_hosts_file_blames_that_host(lab: Lab) -> None:
    lab["node3"].write(f"{USER.home}/.nccl.conf", "NCCL_DEBUGG=INFO\n", owner=USER)
    check(lab).assert_only("nccl.bad_setting", ["node3"], "warning")


def test_ordinary_settings_are_healthy(lab: Lab) -> None:
    env = {"NCCL_DEBUG": "INFO", "NCCL_IB_DISABLE": "1", "NCCL_SOCKET_IFNAME": "=eth0", "MASTER_PORT": "6000"}
    check(lab, env=env).assert_clear()


def test_unrelated_variables_reach_neither_report_nor_snapshot(lab: Lab) -> None:
    lab["node2"].write(f"{USER.home}/.bashrc", "export REMOTE_TOKEN=canary-remote\n", owner=USER)
    report = check(lab, env={"LOCAL_TOKEN": "canary-local"})
    assert "canary" not in str(report.json) + lab.console.path(SNAPSHOT).read_text()


@pytest.mark.parametrize(
    ("variable", "value", "folder"), [ON_LIBRARY_PATH, IN_A_WHEEL], ids=["path", "wheel"]
)
def test_one_host_has_another_nccl_release(
    make_lab: MakeLab, two_nccl_releases: tuple[Path, Path], variable: str, value: str, folder: str
) -> None:
    old, new = two_nccl_releases
    lab = make_lab(visible=[old.parent, new.parent])
    install_nccl(lab, folder, [new, old, new])
    check(lab, env={variable: value}).assert_only("nccl.version_mismatch", ["node2"], severity=None)


def test_same_nccl_release_everywhere_is_healthy(
    make_lab: MakeLab, two_nccl_releases: tuple[Path, Path]
) -> None:
    library = two_nccl_releases[0]
    lab = make_lab(visible=[library.parent])
    install_nccl(lab, "/opt/nccl/lib", [library] * 3)
    check(lab, env={"LD_LIBRARY_PATH": "/opt/nccl/lib"}).assert_clear()


def test_another_mtu_is_only_a_note_for_tcp(make_lab: MakeLab) -> None:
    lab = make_lab(mtu=9000)
    lab["node2"].ip("link set eth0 mtu 1500")
    report = check(lab)
    assert "MTU" in report.assert_first("cluster.drift", ["node2"], "note").summary
    report.assert_clear()


def test_one_host_has_another_algorithm_in_its_file(lab: Lab) -> None:
    lab["node3"].write("/etc/nccl.conf", "NCCL_ALGO=Ring\n")
    assert "NCCL_ALGO" in check(lab).assert_only("cluster.drift", ["node3"], severity=None).summary


def test_another_log_level_on_one_host_is_healthy(lab: Lab) -> None:
    lab["node3"].write("/etc/nccl.conf", "NCCL_DEBUG=INFO\n")
    check(lab).assert_clear()


def test_the_callers_own_soft_limit_is_judged(make_lab):
    report = check(make_lab(2, console="node1"), exports="ulimit -Sn 256")
    assert "256" in report.assert_only("host.nofile", ["node1"], severity=None).summary
