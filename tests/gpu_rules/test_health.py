"""The driver, each GPU by itself, and its links: each fault beside a healthy look-alike."""

import pytest

from gpu_rules.checking import HOST, check, check_edited, fault, finding_of, ids, status_of
from machine import presets

DAY_S = 86400


def test_libraries_upgraded_under_the_module(machine):
    machine.standin["nvml_init_status"] = 18
    check(machine).assert_only("gpu.driver_library_mismatch", HOST)


def test_a_driver_that_is_not_loaded_is_no_mismatch_and_no_pass(machine):
    machine.driver = ""
    report = check(machine)
    assert (report.verdict, ids(report)) == ("broken", ["gpu.missing"])
    assert status_of(report, "p2p.corruption") == ("skipped", "the NVIDIA driver is not loaded")


def test_a_gpu_off_the_bus(machine):
    gpu = machine.gpus[2]
    gpu.vanished = gpu.nvml["lost"] = True
    machine.log_xid(gpu, 79, "GPU has fallen off the bus.")
    assert check(machine).assert_only("gpu.fell_off_bus", HOST).data["devices"] == [gpu.address]


def test_a_gpu_that_came_back_long_ago(machine):
    machine.log_xid(machine.gpus[2], 79, "GPU has fallen off the bus.", age_s=DAY_S)
    check(machine).assert_clear()


def test_a_gpu_that_was_gone_before_the_driver_loaded(machine):
    gpu = machine.gpus[-1]
    lines = [f"The NVIDIA GPU {gpu.address}", "(PCI ID: 10de:26b9)", "fallen off the bus"]
    machine.kernel_log.append((DAY_S, r"\x0a".join(f"NVRM: {line}" for line in lines)))
    check(machine).assert_clear()
    gpu.nvml["open_status"] = 999
    assert check(machine).assert_only("gpu.fell_off_bus", HOST).data["devices"] == [gpu.address]


@pytest.mark.parametrize(
    ("state", "asked"),
    [({"recovery_action": 1}, "reset"), ({"recovery_action": 2}, "reboot"), ({"memory_status": 16}, "reset")],
)
def test_a_gpu_that_the_driver_has_given_up(machine, state, asked):
    machine.gpus[3].nvml |= state
    finding = check(machine).assert_only("gpu.unusable", HOST)
    assert finding.data["devices"] == [machine.gpus[3].address] and asked in finding.evidence[0]


@pytest.mark.parametrize("state", [{"recovery_action": 0}, {"memory_status": 3}])
def test_a_gpu_that_needs_no_recovery(machine, state):
    machine.gpus[3].nvml |= state
    check(machine).assert_clear()


def test_a_gpu_off_the_bus_explains_the_reboot_that_the_others_ask_for(machine):
    for gpu in machine.gpus:
        gpu.nvml["recovery_action"] = 2
    machine.gpus[2].vanished = machine.gpus[2].nvml["lost"] = True
    assert check(machine).assert_only("gpu.fell_off_bus", HOST).data["devices"] == [machine.gpus[2].address]


@pytest.mark.parametrize("method", ["local", "to_host", "from_host"])
def test_a_gpu_that_fails_alone_is_not_blamed_on_peer_access(machine, method):
    fault(machine, "corrupt", [5], [5], [method])
    assert check(machine).assert_only("gpu.unusable", HOST).data["devices"] == [machine.gpus[5].address]


@pytest.mark.parametrize("trouble", [{"cuda_init_status": 999}, {"cuda_init": "crash"}])
def test_cuda_does_not_start(machine, trouble):
    machine.standin |= trouble
    assert "CUDA does not start" in check(machine).assert_only("gpu.unusable", HOST).summary


def test_the_toolkits_stub_of_libcuda(machine):
    def with_stubs(snapshot):
        snapshot["job"]["given"] = {"LD_LIBRARY_PATH": "/opt/cuda/lib64/stubs:/opt/lib"}

    machine.standin["cuda_init_status"] = 34
    finding = check_edited(machine, with_stubs).assert_only("gpu.unusable", HOST)
    assert "stub" in finding.summary
    assert finding.remedies[0]["command"] == "export LD_LIBRARY_PATH=/opt/lib"


def test_a_crash_that_does_not_recur(machine, tmp_path):
    machine.standin["faults"] = [{"kind": "crash", "once": str(tmp_path / "struck")}]
    check(machine).assert_clear()
    assert (tmp_path / "struck").exists()


@pytest.mark.parametrize(
    ("state", "severity"),
    [
        ({"remap_failed": True}, "error"),
        ({"remap_pending": True}, "warning"),
        ({"uncorrected_ecc_errors": 2}, "warning"),
        ({"remapped_rows": 2}, "note"),
    ],
)
def test_memory_errors(machine, state, severity):
    machine.gpus[1].nvml |= state
    finding = check(machine).assert_first("gpu.memory_error", HOST, severity)
    assert finding.data["devices"] == [machine.gpus[1].address]
    assert any("Reset" in it["summary"] for it in finding.remedies) == (severity != "note")


@pytest.mark.parametrize(
    ("code", "age_s", "severity"), [(119, 5, "warning"), (119, DAY_S, "note"), (13, 5, "note")]
)
def test_only_a_recent_hardware_xid_is_a_warning(machine, code, age_s, severity):
    machine.log_xid(machine.gpus[0], code, age_s=age_s)
    assert f"Xid {code}" in check(machine).assert_first("gpu.xid", HOST, severity).summary


@pytest.mark.parametrize(("kind", "severity"), [("Fatal", "warning"), ("Non-fatal", "note")])
def test_the_lines_after_an_sxid_do_not_hide_it(hgx, kind, severity):
    for text in (f"{kind}, Link 48", "Severity 1 Engine instance 48", "Data {0x10000000}"):
        hgx.kernel_log.append((5, f"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, {text}"))
    assert "SXid 20034" in check(hgx).assert_first("gpu.xid", HOST, severity).summary


def test_a_narrow_link(machine):
    gpu = machine.gpus[6]
    gpu.width = gpu.parent.width = 8
    assert check(machine).assert_only("pcie.link_degraded", HOST, "warning").data["devices"] == [gpu.address]
    gpu.parent.max_width = 8
    check(machine).assert_clear()


def test_a_slow_link_above_a_switch(machine):
    _, switch, root_port = machine.above(machine.gpus[0])
    switch.speed = root_port.speed = 8
    assert "GPUs 0-3" in check(machine).assert_only("pcie.link_degraded", HOST, "warning").summary
    root_port.max_speed = 8
    check(machine).assert_clear()


def test_no_fabric_manager(hgx):
    for gpu in hgx.gpus:
        gpu.nvml["fabric"] = "in_progress"
    check(hgx).assert_clear()
    assert check(hgx, "--passive").assert_only("nvlink.fabric_manager", HOST).confidence == "likely"
    hgx.standin["cuda_init_status"] = 802
    assert check(hgx).assert_only("nvlink.fabric_manager", HOST).confidence == "proven"


@pytest.mark.parametrize("shape", [presets.hgx, presets.cube_mesh])
def test_one_nvlink_down(tmp_path, shape):
    machine = shape(tmp_path)
    machine.gpus[4].nvml["nvlinks"][3]["active"] = False
    finding = check(machine).assert_only("nvlink.link_error", HOST, "warning")
    assert finding.data["devices"] == [machine.gpus[4].address]


@pytest.mark.parametrize(
    ("shape", "expected"), [(presets.hgx, ["nvlink.link_error"]), (presets.bridged_pair, [])]
)
def test_no_nvlink_up_is_a_fault_only_on_a_switched_board(tmp_path, shape, expected):
    machine = shape(tmp_path)
    for gpu in machine.gpus:
        for link in gpu.nvml["nvlinks"]:
            link["active"] = False
    assert ids(check(machine)) == expected


def test_nvlink_without_peer_access(tmp_path):
    machine = presets.bridged_pair(tmp_path)
    for gpu in machine.gpus:
        gpu.nvml["peers"] = []
    check(machine, "-e", "NCCL_P2P_DISABLE=0").assert_only("nvlink.link_error", HOST)
    check(machine, "-e", "NCCL_P2P_DISABLE=1").assert_clear()


def test_old_nvlink_counters_are_a_note_and_a_fresh_xid_is_not(hgx):
    hgx.gpus[0].nvml["nvlinks"][0]["errors"] = 7
    assert finding_of(check(hgx), "nvlink.link_error").severity == "note"
    hgx.log_xid(hgx.gpus[0], 74, age_s=5)
    check(hgx).assert_only("nvlink.link_error", HOST, "warning")


def test_only_a_recent_fatal_xid_of_a_blackwell_link_is_a_warning(hgx):
    gpu = hgx.gpus[1]
    hgx.log_xid(gpu, 149, "NETIR_LINK_EVT Fatal XC0 i0 Link 08", age_s=DAY_S)
    hgx.log_xid(gpu, 145, "RLW_REMAP Nonfatal XC0 i0 Link 02", age_s=9)
    check(hgx).assert_clear()
    hgx.log_xid(gpu, 149, "NETIR_LINK_EVT Fatal XC0 i0 Link 08", age_s=7)
    hgx.log_xid(gpu, 145, "RLW_SRC_TRACK Fatal XC1 i0 Link 02", age_s=6)
    hgx.log_xid(gpu, 145, "RLW_REMAP Nonfatal XC0 i0 Link 02", age_s=5)
    assert check(hgx).assert_only("nvlink.link_error", HOST, "warning").data["devices"] == [gpu.address]


@pytest.mark.parametrize(("code", "expected"), [(136, True), (155, True), (137, False)])
def test_other_xids_of_a_link(hgx, code, expected):
    hgx.log_xid(hgx.gpus[1], code, age_s=5)
    assert ("nvlink.link_error" in ids(check(hgx))) == expected


def test_multicast(hgx):
    hgx.standin["multicast"] = "works"
    check(hgx).assert_clear()
    hgx.standin["multicast"] = "fails"
    setting = check(hgx).assert_only("nvlink.nvls", HOST, "warning").remedies[0]["command"].split()[1]
    check(hgx, "-e", setting).assert_clear()
