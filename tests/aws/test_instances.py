"""What an instance's own files show."""

import json

import pytest

from aws.answers import saved
from aws.machines import check, ec2
from gpu_rules.checking import finding_of, status_of

ONE = ["node1"]
P4DE = "p4de.24xlarge"
OLD_KERNEL = "5.4.0-1103-aws"


def type_answer(name, most):
    network = {"EfaSupported": True, "EfaInfo": {"MaximumEfaInterfaces": most}}
    return {"InstanceTypes": [{"InstanceType": name, "NetworkInfo": network}]}


def settings(*assignments):
    return [word for it in assignments for word in ("-e", it)]


def test_one_efa_of_four_is_lost_bandwidth(tmp_path):
    machines = [ec2(tmp_path, number, P4DE, 1) for number in (1, 2)]
    finding = check(machines).assert_only("efa.too_few_interfaces", ["node1", "node2"], "warning")
    assert finding.data == {"attached": 1, "limit": 4}
    assert "bandwidth" in finding.summary and "requir" not in str(finding)


@pytest.mark.parametrize(
    ("kind", "efas"), [(P4DE, 4), ("g4dn.8xlarge", 1), ("g4dn.xlarge", 0), ("p5.48xlarge", 32)]
)
def test_an_instance_with_all_its_efas_is_clear(tmp_path, kind, efas):
    machines = [ec2(tmp_path, number, kind, efas) for number in (1, 2)]
    check(machines[:1]).assert_clear()
    # Between two, nothing has shown that the groups let EFA through.
    report = check(machines)
    assert (report.verdict, report.findings) == ("unknown" if efas else "clear", [])


def test_aws_knows_better_than_the_table(tmp_path):
    check([ec2(tmp_path, 1, P4DE, 1)], *saved(tmp_path, type_answer(P4DE, 1))).assert_clear()
    new = [ec2(tmp_path, 1, "p9.48xlarge", 2)]
    assert status_of(check(new), "efa.too_few_interfaces")[0] == "skipped"
    check(new, *saved(tmp_path, type_answer("p9.48xlarge", 8))).assert_only(
        "efa.too_few_interfaces", ONE, "warning"
    )


def test_the_table_agrees_with_aws(tmp_path, captures):
    described = json.loads((captures / "aws/describe-instance-types-gpu.json").read_text())["InstanceTypes"]
    most = {
        it["InstanceType"]: it["NetworkInfo"].get("EfaInfo", {}).get("MaximumEfaInterfaces")
        for it in described
    }
    kinds = [kind for kind in most if most[kind]]
    report = check([ec2(tmp_path, number + 1, kind, 1) for number, kind in enumerate(kinds)])
    assert status_of(report, "efa.too_few_interfaces")[0] == "failed"
    limits = {it.hosts[0]: it.data["limit"] for it in report.findings if it.id == "efa.too_few_interfaces"}
    assert limits == {f"node{number + 1}": most[kind] for number, kind in enumerate(kinds) if most[kind] > 1}


def test_no_efa_matters_once_there_are_peers(tmp_path):
    machines = [ec2(tmp_path, number, efas=0) for number in (1, 2)]
    check(machines).assert_only("efa.no_device", ["node1", "node2"], "warning")
    check(machines[:1]).assert_clear()


def test_the_host_launched_without_an_efa_is_the_root_cause(tmp_path):
    machines = [ec2(tmp_path, 1), ec2(tmp_path, 2, efas=0), ec2(tmp_path, 3)]
    check(machines).assert_only("efa.no_device", ["node2"])


def test_an_efa_without_its_driver(tmp_path):
    finding = check([ec2(tmp_path, 1, P4DE, 4, driver=False)]).assert_only("efa.no_device", ONE, "warning")
    assert len(finding.data["devices"]) == 4
    assert finding.remedies[0]["command"] == "sudo modprobe efa"


def test_p4_does_not_mix_with_other_types(tmp_path):
    machines = [ec2(tmp_path, 1, P4DE, 4), ec2(tmp_path, 2, "p4d.24xlarge", 4), ec2(tmp_path, 3)]
    assert not check(machines[:2]).findings
    check(machines).assert_first("efa.placement", ["node3"])


@pytest.mark.parametrize(
    ("assignment", "severity"),
    [
        ("FI_EFA_USE_DEVICE_RDMA=1", "error"),
        ("FI_EFA_USE_DEVICE_RDMA=maybe", "error"),
        ("FI_EFA_MTU_SIZE=8900", "error"),
        ("FI_EFA_TX_MIN_CREDITS=0", "error"),
        ("FI_EFA_IFACE=eth0", "error"),
        ("FI_PROVIDER=tcp", "warning"),
        ("FI_PROVIDER=^efa", "warning"),
    ],
)
def test_a_bad_setting(tmp_path, assignment, severity):
    finding = check([ec2(tmp_path, 1)], "-e", assignment).assert_only("efa.bad_setting", ONE, severity)
    assert finding.remedies[0]["command"] == f"unset {assignment.partition('=')[0]}"


@pytest.mark.parametrize(
    ("kind", "assignment"),
    [
        ("g6.8xlarge", "FI_EFA_USE_DEVICE_RDMA=1"),
        ("g4dn.8xlarge", "FI_EFA_USE_DEVICE_RDMA=0"),
        ("g4dn.8xlarge", "FI_EFA_TX_MIN_CREDITS=64"),
        ("g4dn.8xlarge", "FI_EFA_IFACE=rdmap16s27"),
        ("g4dn.8xlarge", "FI_PROVIDER=efa,shm"),
        ("g4dn.8xlarge", "FI_PROVIDER=^tcp"),
        ("g4dn.8xlarge", "FI_EFA_USE_HUGE_PAGE=1"),
        ("g4dn.8xlarge", "FI_EFA_FORK_SAFE=0"),
    ],
)
def test_a_harmless_setting(tmp_path, kind, assignment):
    check([ec2(tmp_path, 1, kind)], "-e", assignment).assert_clear()


def test_fork_support_on_an_old_kernel(tmp_path):
    machine = ec2(tmp_path, 1)
    machine.files["proc/sys/kernel/osrelease"] = OLD_KERNEL
    check([machine]).assert_clear()
    check([machine], "-e", "FI_EFA_FORK_SAFE=0").assert_only("efa.fork_safe", ONE, "warning")
    check([machine], "-e", "FI_EFA_FORK_SAFE=0", "-e", "RDMAV_FORK_SAFE=1").assert_clear()
    check([machine], "-e", "FI_EFA_USE_HUGE_PAGE=1").assert_only("efa.bad_setting", ONE)


@pytest.mark.parametrize(
    ("total", "free", "assignments", "fires"),
    [
        (5128, 12, [], True),
        (5128, 12, ["FI_EFA_USE_HUGE_PAGE=0"], False),
        (5128, 4000, [], False),
        (0, 0, [], False),
    ],
)
def test_huge_pages(tmp_path, total, free, assignments, fires):
    machine = ec2(tmp_path, 1)
    machine.files["proc/meminfo"] = f"HugePages_Total: {total}\nHugePages_Free: {free}"
    report = check([machine], *settings(*assignments))
    assert report.blame == ([("efa.huge_pages", ONE)] if fires else [])
    if fires:
        assert finding_of(report, "efa.huge_pages").remedies[0]["command"] == "export FI_EFA_USE_HUGE_PAGE=0"


def test_device_rdma_turned_off_where_the_plugin_writes_with_it(tmp_path):
    off = settings("FI_EFA_USE_DEVICE_RDMA=0")
    large = [ec2(tmp_path, 1, "g7e.12xlarge")]
    check(large, *off).assert_only("efa.bad_setting", ONE, "warning")
    check(large, *off, *settings("NCCL_NET=Libfabric")).assert_only("efa.bad_setting", ONE)
    for waiver in ("OFI_NCCL_PROTOCOL=SENDRECV", "OFI_NCCL_DISABLE_NATIVE_RDMA_CHECK=1"):
        check(large, *off, *settings(waiver)).assert_clear()
    check([ec2(tmp_path, 2, "p5.4xlarge")], *off).assert_clear()
