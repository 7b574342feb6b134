"""net.*: the right interface is chosen, but its cabling or addressing is wrong."""

import pytest

from lab import Host, Lab, MakeLab, faults
from lab.runner import apply_cure, check, exported


def test_host_cut_off_at_the_switch_is_cured_by_the_other_network(managed_lab: Lab) -> None:
    lab = managed_lab
    faults.unplug(lab, "node3")
    finding = check(lab).assert_only("net.unreachable", ["node3"])
    for variable in ("NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"):
        assert "eth1" in exported(lab, "node1", finding.cure, variable)
    check(lab, exports=apply_cure(lab, finding)).assert_clear()


def test_master_cut_off_is_blamed_and_not_its_callers(managed_lab: Lab) -> None:
    faults.unplug(managed_lab, "node1")
    check(managed_lab).assert_only("net.unreachable", ["node1"])


def test_one_pair_cut(make_lab: MakeLab) -> None:
    lab = make_lab(4)
    faults.cut_pair(lab, "node2", "node4")
    assert "ARP leads" not in str(check(lab).assert_only("net.unreachable", ["node2", "node4"]).evidence)


@pytest.mark.parametrize("right", [False, True], ids=["wrong", "right"])
def test_static_arp_entry(lab: Lab, right: bool) -> None:
    mac = lab["node3"].run(["cat", "/sys/class/net/eth0/address"]).strip() if right else "02:de:ad:00:00:01"
    lab["node2"].ip(f"neigh replace {lab.address('node3')} lladdr {mac} dev eth0 nud permanent")
    report = check(lab)
    if right:
        report.assert_clear()
        return
    finding = report.assert_only("net.unreachable", ["node2", "node3"])
    assert f"On node2, ARP leads {lab.address('node3')} to {mac}" in " ".join(finding.evidence)


def test_missing_route(make_lab: MakeLab) -> None:
    lab = make_lab(layout="routed")
    lab["node2"].ip("route del default", f"route add {lab.address('head')} via 10.10.2.254")
    report = check(lab)
    assert report.blame in ([("net.unreachable", ["node2"])], [("net.subnet_mismatch", ["node2"])]), str(
        report
    )


@pytest.mark.parametrize("address", ["10.10.5.3/24", "10.10.0.131/25"], ids=["subnet", "mask"])
def test_one_host_has_the_wrong(managed_lab: Lab, address: str) -> None:
    lab = managed_lab
    faults.set_address(lab["node3"], address)
    faults.set_name(lab.hosts, "node3", address.split("/")[0])
    check(lab).assert_only("net.subnet_mismatch", ["node3"])


def test_comm_id_ignores_the_routes_of_host_addresses(lab: Lab) -> None:
    for node in lab.nodes:
        faults.set_address(node, f"{lab.address(node.name)}/32")
        node.ip("route add 10.10.0.0/24 dev eth0")
    report = check(lab, "-e", f"NCCL_COMM_ID={lab.address('node1')}:29600")
    assert "NCCL_COMM_ID" in report.assert_only("net.subnet_mismatch", ["node2", "node3"]).summary
    assert report.prediction("node2", "nccl")[0] is None


def test_comm_id_within_the_subnet_is_healthy(lab: Lab) -> None:
    check(lab, "-e", f"NCCL_COMM_ID={lab.address('node1')}:29600").assert_clear()


def test_two_hosts_hold_one_address(managed_lab: Lab) -> None:
    lab = managed_lab
    address = lab.address("node2")
    faults.set_address(lab["node3"], f"{address}/24")
    faults.set_name(lab.hosts, "node3", address)
    assert address in check(lab).assert_only("net.duplicate_address", ["node2", "node3"]).summary


def plug_second_adapter_into_first_subnet(lab: Lab, node: Host) -> str:
    address = f"10.10.0.{100 + node.number}"
    lab.switch.ip(f"link set {lab.networks[1].port(node)} master br0")
    faults.set_address(node, f"{address}/24", "eth1")
    faults.set_name(lab.hosts, f"{node.name}-eth1", address)
    return address


def make_arp_strict(node: Host) -> None:
    node.run(
        "cd /proc/sys/net/ipv4/conf/all && echo 1 >rp_filter && echo 1 >arp_ignore && echo 2 >arp_announce"
    )


@pytest.mark.parametrize("strict", [False, True], ids=["kernel defaults", "strict ARP"])
def test_two_adapters_in_one_subnet(make_lab: MakeLab, strict: bool) -> None:
    lab = make_lab(networks=2)
    for name in ("node1", "node3"):
        lab[name].ip("link del eth1")
    address = plug_second_adapter_into_first_subnet(lab, lab["node2"])
    if strict:
        make_arp_strict(lab["node2"])
    assert lab["node1"].succeeds(f"ping -c1 -W{0.3 if strict else 30} {address}") != strict
    check(lab).assert_only("net.overlapping_subnets", ["node2"], severity=None)


def test_two_adapters_in_one_subnet_with_source_routing_are_healthy(make_lab: MakeLab) -> None:
    lab = make_lab(networks=2)
    for node in lab.nodes:
        address = plug_second_adapter_into_first_subnet(lab, node)
        make_arp_strict(node)
        node.ip(
            f"route add 10.10.0.0/24 dev eth1 src {address} table 101", f"rule add from {address} table 101"
        )
    assert lab["node1"].succeeds("ping -c1 node2-eth1")
    check(lab).assert_clear()
