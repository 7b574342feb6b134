"""Made-up logs and tool output: for each cause, a text where it fires and a look-alike where it must not."""

import json

DONE = "# Out of bounds values : 0 OK\n"


def info(message, host="node1", pid=100):
    return f"{host}:{pid}:{pid} [0] NCCL INFO {message}\n"


def warn(message, host="node1", source="misc/socket.cc:50"):
    return f"\n{host}:100:100 [0] {source} NCCL WARN {message}\n"


def rank(number, *, interface=None, network="Socket", release="2.27.7", adapters="", until="ready", extra=""):
    """One process on a host of its own, in a job of two."""
    host = f"node{number + 1}"
    communicator = f"ncclCommInitRank comm 0x1 rank {number} nranks 2 cudaDev 0"
    steps = [
        ("", f"Bootstrap: Using {interface or f'eth0:10.0.0.{number + 1}'}<0>"),
        ("", f"NCCL version {release}+cuda12.9"),
        ("", extra or "cudaDriverVersion 12090"),
        ("", f"NET/IB : Using {adapters} [RO]; OOB eth0:10.0.0.{number + 1}<0>"),
        ("", f"Using network {network}"),
        ("waiting", f"{communicator} - Init START"),
        ("met", "Bootstrap timings total 0.05"),
        ("ready", f"{communicator} - Init COMPLETE"),
    ]
    last = [name for name, _ in steps].index(until)
    return "".join(info(message, host) for _, message in steps[: last + 1])


def pair(**options):
    return rank(0, **options) + rank(1, **options)


def ibstat(*ports, guid=1):
    """Each port is (state, rate)."""
    return "".join(
        f"CA 'mlx5_{n}'\n\tCA type: MT4129\n\tNode GUID: 0x{guid:08x}{n:08x}\n\tPort 1:\n\t\tState: {state}\n"
        f"\t\tPhysical state: {'Polling' if state == 'Down' else 'LinkUp'}\n\t\tRate: {rate}\n"
        f"\t\tSM lid: {int(state == 'Active')}\n\t\tLink layer: InfiniBand\n"
        for n, (state, rate) in enumerate(ports)
    )


def addresses(*subnets, mtu=1500, host=None):
    text = f"me@{host}:~$ ip addr\n" if host else ""
    text += "1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 state UNKNOWN\n    inet 127.0.0.1/8 scope host lo\n"
    for n, subnet in enumerate(subnets):
        text += (
            f"{n + 2}: eth{n}: <BROADCAST,UP,LOWER_UP> mtu {mtu} state UP\n    inet {subnet} scope global\n"
        )
    return text


def lspci(*, redirect, width=16):
    """Two GPUs on one switch. `redirect` holds the bridges that do."""
    text = ""
    for address, bus in {"00:01.0": 1, "01:00.0": 2, "02:00.0": 3, "02:01.0": 4, "02:02.0": 5}.items():
        sign = "+" if address in redirect else "-"
        text += (
            f"{address} PCI bridge: Broadcom / LSI PEX880xx (rev b0)\n"
            f"\tBus: primary=00, secondary={bus:02x}\n"
            "\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x16\n"
            f"\t\tACSCtl:\tSrcValid+ ReqRedir{sign} CmpltRedir{sign}\n"
        )
    for bus in (3, 4):
        text += (
            f"{bus:02x}:00.0 3D controller: NVIDIA Corporation AD102GL [L40S] (rev a1)\n"
            "\t\tLnkCap:\tPort #0, Speed 16GT/s, Width x16\n"
            f"\t\tLnkSta:\tSpeed 2.5GT/s (downgraded), Width x{width}\n"
        )
    return text


def query(*fields):
    return "Driver Version : 570.86.15\nGPU 00000000:18:00.0\n    Product Name : NVIDIA H100\n" + "\n".join(
        fields
    )


def smi(driver, host):
    return (
        f"me@{host}:~$ nvidia-smi\n| NVIDIA-SMI {driver}   Driver Version: {driver}   CUDA Version: 12.3 |\n"
    )


def links(*counts):
    return "".join(
        f"GPU {gpu}: NVIDIA A100-SXM4-80GB (UUID: GPU-{gpu})\n"
        + "".join(f"\t Link {n}: {'25 GB/s' if n < count else '<inactive>'}\n" for n in range(4))
        for gpu, count in enumerate(counts)
    )


def nccl_tests(busbw=None, ranks=(0, 1), wrong=0):
    text = "".join(
        f"#  Rank {n} Group 0 Pid {50 + pid} on node1 device {pid} [0x1b] NVIDIA A100\n"
        for pid, n in enumerate(ranks)
    )
    text += "#  size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n"
    row = f"  1073741824 268435456 float sum -1 900 {busbw} {busbw} {wrong} 900 {busbw} {busbw} {wrong}\n"
    return text + (row + "# Avg bus bandwidth : 1\n" if busbw else "")


def perftest(gbit):
    return (
        " Dual-port : OFF\t\tDevice : mlx5_0\n"
        " #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n"
        f" 65536 5000 {gbit} {gbit} 0.1\n"
    )


def peer_test(direct, latency=1.2):
    def matrix(title, value):
        return f"{title}\n   D\\D 0 1\n     0 800.0 {value}\n     1 {value} 800.0\n"

    return (
        matrix("Unidirectional P2P=Disabled Bandwidth Matrix (GB/s)", 20.0)
        + matrix("Unidirectional P2P=Enabled Bandwidth (P2P Writes) Matrix (GB/s)", direct)
        + matrix("P2P=Enabled Latency (P2P Writes) Matrix (us)", latency)
    )


def aws(*, zones=("us-east-1a", "us-east-1a"), outbound=True):
    itself = [{"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": "sg-1"}]}]
    anywhere = [{"IpProtocol": "-1", "IpRanges": [{"CidrIp": "0.0.0.0/0"}]}]
    instances = [
        {
            "InstanceId": f"i-{n}",
            "InstanceType": "g4dn.8xlarge",
            "Placement": {"AvailabilityZone": zone},
            "VpcId": "vpc-1",
            "NetworkInterfaces": [
                {"NetworkInterfaceId": f"eni-{n}", "InterfaceType": "efa", "Groups": [{"GroupId": "sg-1"}]}
            ],
        }
        for n, zone in enumerate(zones)
    ]
    group = {
        "GroupId": "sg-1",
        "IpPermissions": itself,
        "IpPermissionsEgress": itself if outbound else anywhere,
    }
    return (
        json.dumps({"Reservations": [{"Instances": instances}]}, indent=2)
        + "\nand the groups:\n"
        + json.dumps({"SecurityGroups": [group]})
    )


def timeout(number, sequence, operation="ALLREDUCE", size=8):
    return (
        f"[rank{number}]:[E1225 05:16:43.2 ProcessGroupNCCL.cpp:689] [Rank {number}] "
        "Watchdog caught collective operation timeout: "
        f"WorkNCCL(SeqNum={sequence}, OpType={operation}, NumelIn={size}) ran for 600000 ms\n"
    )


def work(number, enqueued, completed):
    return f"[rank{number}]: Last enqueued NCCL work: {enqueued}, last completed NCCL work: {completed}.\n"


def completion(status, gids=""):
    return warn(f"NET/IB: Got completion from peer 10.0.0.2<4000> with status={status} opcode=0 len=0 {gids}")


HEALTHY = pair()
ACTIVE = ("Active", 400)
EFA = "provider: efa\n    domain: rdmap16s27-rdm\n"
LOST = warn("socketProgress: Connection closed by remote peer node2<4000>")
NO_VERBS = info("Failed to open libibverbs.so[.1]")
NO_ADAPTER = info("NET/IB : No device found.")
NO_PLUGIN = info("NET/Plugin: Could not find: libnccl-net.so")
OVER_IB = "".join(info("Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0", pid=pid) for pid in (1, 2))
MIXED = "[0]mlx5_0:1/IB [1]mlx5_1:1/RoCE"
TOPOLOGY = "\tGPU0\tGPU1\tCPU Affinity\nGPU0\t X \tNV12\t0-23\nGPU1\tNV12\t X \t0-23\n"
TOPO_FILE = rank(0, extra="NCCL_TOPO_FILE set by environment to /t.xml") + info("+ NVL[240.0] - GPU/0-1")
IFNAME = "NCCL_SOCKET_IFNAME set by environment to eth0"
XID = "[ 12.5] NVRM: Xid (PCI:0000:18:00): {}, pid=1, name=python, something\n"
UCX_MEMLOCK = "UCX  ERROR ibv_create_cq() failed: Cannot allocate memory. Please set max locked memory\n"
FABRIC_MANAGER_FAILS = "nvidia-fabricmanager.service: Failed with result 'exit-code'.\n"

# cause: (it fires, it must not)
FAULTS = {
    "app.collective_mismatch": (timeout(0, 7) + timeout(1, 7, "BROADCAST"), HEALTHY),
    "app.cuda_error": (
        "RuntimeError: CUDA error: device-side assert triggered\n",
        "device-side asserts are on\n",
    ),
    "app.duplicate_gpu": (
        warn("Duplicate GPU detected : rank 0 and rank 1 both on CUDA device 1b000"),
        HEALTHY,
    ),
    "app.gpu_oom": (warn("Cuda failure 2 'out of memory'") + LOST, "CUDA memory in use: 79 of 80 GiB\n"),
    "app.rank_died": (HEALTHY + "[rank1]: KeyError: 'labels'\n" + LOST, "KeyError: 'cache'\n" + LOST + DONE),
    "app.slow_rank": (timeout(0, 7) + work(0, 7, 6) + work(1, 6, 6), work(0, 7, 7) + work(1, 7, 7)),
    "cluster.drift": (
        smi("550.54.15", "a") + smi("535.161.08", "b"),
        smi("550.54.15", "a") + smi("550.54.15", "b"),
    ),
    "dns.hostname_loopback": (
        "RuntimeError: [gloo/transport/tcp/pair.cc:144] connect [127.0.1.1]:4000: Connection refused\n",
        info("RAS client listening socket at 127.0.0.1<28028>") + HEALTHY,
    ),
    "dns.unresolvable": (
        "socket.gaierror: [Errno -2] Name or service not known\n",
        "Warning: Unable to resolve hostname to a (local) address. Using the loopback address as fallback.\n",
    ),
    "efa.bad_setting": (
        "FI_EFA_USE_DEVICE_RDMA=1 was set by user, but the device cannot\n",
        "FI_EFA_USE_DEVICE_RDMA=1\n",
    ),
    "efa.fork_safe": (
        "For the Libfabric EFA provider to work safely when fork()\n",
        "export FI_EFA_FORK_SAFE=1\n",
    ),
    "efa.huge_pages": (
        "    pid = os.fork()\nOSError: [Errno 12] Cannot allocate memory\n",
        "HugePages_Free: 5128\n",
    ),
    "efa.no_device": ("$ fi_info -p efa\nfi_getinfo: -61\n", EFA),
    "efa.page_limit": (
        "infiniband efa_0: Failed to process command REG_MR (opcode 7) comp_status 1 err -12\n",
        EFA,
    ),
    "efa.placement": (aws(zones=("us-east-1a", "us-east-1b")), aws()),
    "efa.plugin_missing": (EFA + NO_PLUGIN + HEALTHY, NO_PLUGIN + HEALTHY),
    "efa.security_group": (aws(outbound=False), aws()),
    "efa.too_few_interfaces": ("On a p4d.24xlarge:\n" + EFA, "On a g4dn.8xlarge:\n" + EFA),
    "gpu.driver_library_mismatch": ("Failed to initialize NVML: Driver/library version mismatch\n", query()),
    "gpu.driver_too_old": (
        warn("Cuda failure 'CUDA driver version is insufficient for CUDA runtime'"),
        HEALTHY,
    ),
    "gpu.fell_off_bus": (XID.format(79) + "SXid (PCI:0000:06:00.0): 20034, Fatal, Link 3\n", XID.format(179)),
    "gpu.missing": ("RuntimeError: No CUDA GPUs are available\n", "GPU available: True (cuda), used: True\n"),
    "gpu.memory_error": (query("Remapped Rows", "Pending : Yes"), query("Retired Pages", "Pending : Yes")),
    "gpu.xid": (XID.format(119), "NVRM: loading NVIDIA UNIX x86_64 Kernel Module\n"),
    "host.cumem_numa": (
        warn("Cuda failure 1 'invalid argument'", source="include/alloc.h:65"),
        info("cuMem host allocations do not appear to be working; falling back") + HEALTHY,
    ),
    "host.memlock": (UCX_MEMLOCK, UCX_MEMLOCK + DONE),
    "host.nofile": (warn("Call to accept failed : Too many open files"), "open files (-n) 1048576\n"),
    "host.oom_kill": ("Out of memory: Killed process 812 (python)\n" + LOST, "oom_score_adj is 0\n"),
    "host.shm_too_small": (
        warn("Error: failed to extend /dev/shm/nccl-abc to 9637892 bytes"),
        "/dev/shm 64G\n",
    ),
    "ib.no_subnet_manager": (ibstat(("Initializing", 400)), ibstat(("Initializing", 400)) + ibstat(ACTIVE)),
    "launch.env_not_forwarded": (
        rank(0, extra=IFNAME, until="waiting") + rank(1, interface="docker0:172.17.0.1", until="waiting"),
        rank(0, extra=IFNAME) + rank(1),
    ),
    "launch.no_mpi_build": (nccl_tests(200, ranks=(0, 0)), nccl_tests(200) + nccl_tests(200)),
    "launch.placeholder": (
        "-bash: node1-address: No such file or directory\n",
        "mpirun -H <first>,<second> ./job\n",
    ),
    "launch.remote_path": ("bash: line 1: orted: command not found\n", "which orted\n/usr/bin/orted\n"),
    "launch.slots": ("There are not enough slots available in the system\n", "node1 slots=8\n"),
    "launch.ssh": (
        "Host key verification failed.\n",
        "Warning: Permanently added 'node2' to the known hosts.\n",
    ),
    "launch.too_many_ranks": ("RuntimeError: CUDA error: invalid device ordinal\n", HEALTHY),
    "launch.wrong_master_addr": (
        "[c10d] The client socket has timed out after 900s while trying to connect to (10.9.9.9, 29500).\n",
        "[c10d] The client socket cannot be initialized "
        "(errno: 97 - Address family not supported by protocol).\n",
    ),
    "nccl.bad_setting": ("export NCCL_SOCKET_IFNAM=eth0\n", "export NCCL_SOCKET_IFNAME=eth0\n"),
    "nccl.bad_topology_file": (
        TOPO_FILE + info("+ NVL[20.0] - GPU/0-2"),
        TOPO_FILE + info("+ NVL[240.0] - GPU/0-2"),
    ),
    "nccl.bug": (
        "[ 1] /usr/lib/libnccl.so.2(+0x3533c)[0x7f8e]\n",
        "libnccl.so.2 => /usr/lib/libnccl.so.2 (0x7f8e)\n",
    ),
    "nccl.slow": (TOPOLOGY + nccl_tests(20), TOPOLOGY + nccl_tests(200)),
    "nccl.too_old": (warn("Cuda failure 'invalid device function'", source="enqueue.cc:100"), HEALTHY),
    "nccl.transport_mismatch": (
        rank(0, network="IB", until="met") + rank(1, until="met"),
        pair(network="IB"),
    ),
    "nccl.version_mismatch": (rank(0, release="2.19.3", until="met") + rank(1, until="met"), HEALTHY),
    "nccl.wrong_library": (
        "ImportError: libtorch_cuda.so: undefined symbol: ncclCommSplit\n",
        NO_PLUGIN + HEALTHY,
    ),
    "net.duplicate_address": (
        addresses("10.0.0.1/24", host="a") + addresses("10.0.0.1/24", host="b"),
        addresses("10.0.0.1/24", host="a") + addresses("10.0.0.2/24", host="b"),
    ),
    "net.ifname_no_match": (warn("Bootstrap : no socket interface found"), pair(extra=IFNAME)),
    "net.ipv6_mismatch": (
        rank(0, until="waiting") + rank(1, interface="eth0:fd00::2", until="waiting"),
        rank(0, interface="eth0:fd00::1") + rank(1, interface="eth0:fd00::2"),
    ),
    "net.mtu_black_hole": (pair(until="met"), HEALTHY),
    "net.no_interface": (addresses(), addresses("10.0.0.1/32")),
    "net.overlapping_subnets": (
        addresses("10.0.1.1/16", "10.0.2.1/16"),
        addresses("10.0.1.1/24", "10.0.2.1/24"),
    ),
    "net.slow_link": (
        "e1000e eno1: NIC Link is Up 100 Mbps Full Duplex\n",
        "eno1: NIC Link is Up 1000 Mbps\n",
    ),
    "net.subnet_mismatch": (
        warn("NET/Socket : No usable listening interface found"),
        addresses("10.0.0.1/24", host="a") + addresses("10.1.0.1/24", host="b"),
    ),
    "net.unreachable": (
        warn("socketStartConnect: Connect to 10.1.0.2<4000> failed : Network is unreachable"),
        HEALTHY,
    ),
    "net.wrong_interface": (
        pair(interface="docker0:172.17.0.1", until="waiting"),
        rank(0, interface="lo:127.0.0.1"),
    ),
    "nvlink.fabric_manager": (
        FABRIC_MANAGER_FAILS,
        "error:WARNING [NV_WARN_NOTHING_TO_DO]\n" + FABRIC_MANAGER_FAILS,
    ),
    "nvlink.link_error": (links(4, 4, 2), links(4, 4, 4)),
    "nvlink.nvls": (
        warn("Cuda failure 1 'invalid argument'", source="transport/nvls.cc:157"),
        info("NVLS multicast support is not available on dev 0") + HEALTHY,
    ),
    "p2p.corruption": (nccl_tests(20, wrong=64), nccl_tests(20)),
    "p2p.driver_bug": (
        warn("Cuda failure 217 'peer access is not supported between these two devices'"),
        smi("545.23.08", "a"),
    ),
    "p2p.slow": (peer_test(0.6), peer_test(26.0)),
    "pcie.acs": (lspci(redirect={"02:00.0", "02:01.0"}), lspci(redirect={"02:02.0"})),
    "pcie.iommu": (peer_test(0.6, latency=49000.0), "DMAR: IOMMU enabled\n" + peer_test(26.0)),
    "pcie.link_degraded": (lspci(redirect=(), width=4), lspci(redirect=())),
    "pcie.small_bar": (
        "CUDA error: mapping of buffer object failed\n",
        query("BAR1 Memory Usage", "Total : 256 MiB"),
    ),
    "port.blocked": (pair(until="waiting"), HEALTHY),
    "port.in_use": (
        "The server socket has failed to bind to 0.0.0.0:29500 (errno: 98 - Address already in use).\n",
        HEALTHY,
    ),
    "rdma.link_degraded": (
        ibstat(ACTIVE, ACTIVE, ACTIVE, ("Active", 100)),
        ibstat(ACTIVE, ACTIVE) + "ib0: Lost carrier\n",
    ),
    "rdma.mixed_link_layers": (
        pair(network="IB", adapters=MIXED) + completion(12),
        pair(network="IB", adapters=MIXED),
    ),
    "rdma.no_address": ("mlx5_0 port 1 ==> ens1 (Down)\n", "mlx5_0 port 1 ==> ib0 (Down)\n" + ibstat(ACTIVE)),
    "rdma.no_device_in_container": (
        warn("NET/IB : Unable to open device mlx5_0"),
        warn("NET/IB : Unable to open device mlx5_9") + DONE,
    ),
    "rdma.no_driver": ("$ ibv_devinfo\nNo IB devices found\n", ibstat(ACTIVE)),
    "rdma.no_gdr": (
        info("NET/IB : GPU Direct RDMA Disabled for HCA 0 'mlx5_0'") + OVER_IB + DONE,
        OVER_IB.replace("IB/0", "IB/0/GDRDMA") + DONE,
    ),
    "rdma.no_libibverbs": (ibstat(ACTIVE) + NO_VERBS + HEALTHY, NO_VERBS + HEALTHY),
    "rdma.port_down": (ibstat(ACTIVE, ACTIVE, ACTIVE, ("Down", 10)), ibstat(ACTIVE, ("Down", 10))),
    "rdma.retry_exceeded": (completion(12), info("NCCL_IB_RETRY_CNT set by environment to 7.") + HEALTHY),
    "rdma.slow_link": (ibstat(ACTIVE) + perftest(90.5), ibstat(ACTIVE) + perftest(390.5)),
    "rdma.socket_fallback": (ibstat(ACTIVE) + NO_ADAPTER + HEALTHY, NO_ADAPTER + HEALTHY),
    "rdma.unreachable": (warn("Call to ibv_modify_qp failed with 110 Connection timed out"), HEALTHY),
    "rdma.wrong_hca": (
        ibstat(ACTIVE) + NO_ADAPTER + pair(extra="NCCL_IB_HCA set by environment to ib0"),
        ibstat(ACTIVE) + pair(network="IB", extra="NCCL_IB_HCA set by environment to mlx5_0"),
    ),
    "roce.cross_rail": (
        completion(12, "localGid ::ffff:10.1.0.1 remoteGids::ffff:10.2.0.2"),
        pair(network="IB"),
    ),
    "roce.gid_index": (
        completion(12, "localGid fe80::1 remoteGids::ffff:10.2.0.2"),
        pair(network="IB", extra="NCCL_IB_GID_INDEX set by environment to 3."),
    ),
    "roce.lossy_fabric": ("packet_seq_err: 48210\n", "packet_seq_err: 0\n"),
    "roce.mtu_mismatch": (
        completion(9),
        addresses("10.0.0.1/24", host="a") + addresses("10.0.0.2/24", mtu=9000, host="b"),
    ),
}

# These texts show the cause only as one of three candidates.
ONLY_NARROWED = {"gpu.missing", "rdma.unreachable", "roce.cross_rail"}


def modify_qp(index):
    return warn(
        "Call to ibv_modify_qp failed with 110 Connection timed out, on dev mlx5_0:1, curr state INIT, "
        f"next state RTR, local GID index {index}, local GID N/A, remote GID N/A"
    )


COLLNET = "Detected mixed local CollNet device counts across ranks (min 7, max 8). "
NVLS_TRACE = info("transport/nvls.cc:250 -> 1")

# Further messages of those causes: words of the finding, a text that gives it, and a look-alike.
MESSAGES = {
    "could start no network": (
        warn("Failed to initialize any NET plugin"),
        info("Failed to initialize NET plugin IB") + HEALTHY,
    ),
    "GID in use is empty": (modify_qp(3), modify_qp(-1)),
    "no memory left for NVLink SHARP": (
        warn("Cuda failure 2 'out of memory'", source="transport/nvls.cc:244") + NVLS_TRACE,
        warn("Cuda failure 2 'out of memory'", source="include/alloc.h:244"),
    ),
    "while NCCL set up NVLink SHARP": (
        NVLS_TRACE,
        "torch.OutOfMemoryError: CUDA out of memory\n" + NVLS_TRACE,
    ),
    "fatal event": (
        warn("NET/IB : mlx5_0:1 async fatal event: local catastrophic error"),
        warn("NET/IB : mlx5_0:1 Got non-fatal async event: client reregistration"),
    ),
    "numbers of SHARP adapters": (
        warn(COLLNET + "Set NCCL_IGNORE_COLLNET_MISMATCH=1 to continue."),
        info(COLLNET + "Ignoring due to NCCL_IGNORE_COLLNET_MISMATCH.") + HEALTHY,
    ),
    "stub of libcuda": (
        "RuntimeError: CUDA error: CUDA driver is a stub library\n",
        "-- Found CUDA driver: /usr/local/cuda/lib64/stubs/libcuda.so\n" + HEALTHY,
    ),
}
