"""Pasted commands and named stacks, with no framework installed."""

import pytest

from lab import faults
from lab.frameworks import default_route_admits_only_ssh
from lab.host import LOCAL_BIN
from lab.launch import run
from lab.runner import check, exported


@pytest.fixture
def pair(make_lab):
    lab = make_lab(2, networks=2)
    for node in lab.nodes:
        node.ip("route replace default via 10.10.0.254")
    return lab


def test_a_healthy_lab_is_clear_for_every_stack_and_says_which(pair):
    report = check(pair, "--for", "c10d,ray,vllm,sglang,deepspeed,jax,ucx")
    report.assert_clear()
    assert report.json["coverage"].endswith(
        "for NCCL, Gloo, elastic torchrun, Ray, vLLM, SGLang, DeepSpeed, JAX and UCX"
    )


def test_a_command_that_cannot_be_read_is_unknown(pair):
    for command in (
        ["bash", "train.sh"],
        ["torchrun", "--rdzv-backend=etcd", "a.py"],
        ["vllm", "serve", "--config", "c"],
        ["torchrun", "--master", "node1", "a.py"],
        ["uv", "run", "--with", "deepspeed", "python", "a.py"],
    ):
        report = check(pair, "--", *command)
        assert report.verdict == "unknown" and "The command is unread" in report.json["conclusion"]
    check(pair, "--for", "gloo", "--", "bash", "train.sh").assert_clear()


def test_env_gives_each_host_its_own_addresses(pair):
    default_route_admits_only_ssh(pair)
    finding = check(pair, "--", "vllm", "serve", "m", "--api-key", "s3cret").assert_only(
        "launch.advertised_address", None
    )
    assert "s3cret" not in pair.console.path("/opt/results/snapshot.json").read_text()
    assert exported(pair, "node2", finding.tested_fix, "VLLM_HOST_IP") == "10.10.0.2"
    exports = run(pair, "--for", "ray,vllm,sglang,c10d", command="env").stdout
    for variable in ("VLLM_HOST_IP", "SGLANG_HOST_IP", "PET_LOCAL_ADDR", "ALLCLEAR_RAY_ADDRESS"):
        assert [exported(pair, name, exports, variable) for name in ("node1", "node2")] == [
            "10.10.0.1",
            "10.10.0.2",
        ]


def test_one_hosts_address_is_not_given_to_the_others(pair):
    check(pair, "--for", "vllm", env={"VLLM_HOST_IP": "10.10.0.250"}).assert_clear()
    check(pair, "--", "VLLM_HOST_IP=10.11.0.1", "vllm", "serve", "m").assert_clear()
    check(pair, "--for", "vllm", "-e", "VLLM_HOST_IP=10.10.0.1").assert_only(
        "launch.advertised_address", ["node2"]
    )


@pytest.mark.parametrize(
    ("env", "is_diverted"),
    [
        ({"https_proxy": "http://me:pw@proxy:3128"}, True),
        ({"https_proxy": "http://proxy:3128", "no_proxy": "*"}, True),
        ({"https_proxy": "http://proxy:3128", "no_proxy": "localhost,node1"}, False),
        ({"HTTPS_PROXY": "http://proxy:3128"}, False),
    ],
)
def test_a_proxy_matters_only_as_grpc_reads_it(pair, env, is_diverted):
    report = check(pair, "--for", "jax", env=env)
    assert [it.id for it in report.problems] == ["launch.proxy"] * is_diverted
    assert "pw@" not in pair.console.path("/opt/results/snapshot.json").read_text()


def test_the_ports_of_the_command_are_the_ones_tested(pair):
    faults.add_rule(pair["node1"], "input", 'iifname != "lo" tcp dport 25013 reject with tcp reset')
    command = ["--", "python", "-m", "sglang.launch_server", "--dist-init-addr", "node1:25000"]
    check(pair, *command).assert_clear()
    finding = check(pair, *command, "--enable-dp-attention").assert_only("port.blocked", ["node1"])
    assert "--dist-init-addr" in finding.remedies[0]["summary"]


@pytest.mark.parametrize(
    "command",
    [
        "torchrun --nnodes 2 --master_po 12345 a.py",
        "nohup timeout 1h torchrun --master_port 12345 a.py",
        "uv run python -m sglang.launch_server --dist-init node1:12345",
        "conda run --name=x deepspeed --master_p=12345 a.py",
    ],
)
def test_abbreviations_and_wrappers_are_read(pair, command):
    faults.add_rule(pair["node1"], "input", 'iifname != "lo" tcp dport 12345 reject with tcp reset')
    report = check(pair, "--", *command.split())
    assert report.verdict == "broken" and "12345" in report.findings[0].summary, str(report)


def test_a_command_for_more_nodes_than_were_checked_is_unknown(pair):
    report = check(pair, "--", "torchrun", "--nnodes", "4", "a.py")
    assert report.verdict == "unknown" and "for 4 nodes" in report.json["conclusion"]
    check(pair, "--", "torchrun", "--nnodes", "1:4", "a.py").assert_clear()
    assert "is for 4 nodes, but" in run(pair, "--print", "--", "torchrun", "--nnodes", "4", "a.py").stderr
    assert "put the launcher first" in run(pair, "--print", "--", "bash", "-c", "torchrun a.py").stderr


@pytest.mark.parametrize(
    "command",
    [
        "torchrun --nnodes 2 --node_rank {} a.py",
        "accelerate launch --num_machines 2 --machine_rank {} --main_process_ip node1 a.py",
        "deepspeed --no_ssh --node_rank={} a.py",
        "vllm serve m --nnodes 2 -r {}",
        "sglang serve --nnodes 2 --node-rank {}",
    ],
)
def test_a_node_rank_that_the_job_does_not_have_is_not_cleared(pair, command):
    report = check(pair, "--", *command.format(2).split())
    assert report.verdict == "unknown" and "node rank 2, which a job of 2" in report.json["conclusion"]
    assert "node rank" not in check(pair, "--", *command.format(1).split()).json["conclusion"]


@pytest.mark.parametrize(
    ("command", "why", "look_alike"),
    [
        ("PET_NNODES=3 torchrun a.py", "for 3 nodes", "PET_NNODES=3 torchrun --nnodes 2 a.py"),
        ("PET_NODE_RANK=2 torchrun a.py", "node rank 2", "PET_NODE_RANK=1 torchrun --nnodes 2 a.py"),
        ("torchrun --nnodes=3\r a.py", "for 3 nodes", "torchrun --nnodes=2\r a.py"),
        ("torchrun --nnodes= a.py", '--nnodes should be a number from 1 up, not ""', "torchrun a.py"),
        ("torchrun --nnodes 2:1 a.py", "the end of --nnodes", "torchrun --nnodes 2:2 a.py"),
        ("torchrun --node_rank=-1 a.py", "--node-rank should be", "torchrun --node_rank=0 a.py"),
        ("torchrun --nproc_per_node 0 a.py", "--nproc-per-node should", "torchrun --nproc_per_node gpu a.py"),
        ("torchrun --master_port= a.py", "--master-port should", "torchrun --master_port=12345 a.py"),
        ("PET_NPROC_PER_NODE=0 torchrun a.py", "--nproc-per-node", "PET_NPROC_PER_NODE=auto torchrun a.py"),
        ("sglang serve --tp-size x", "--tp-size should", "sglang serve --tp-size 2"),
        ("deepspeed --num_gpus= a.py", "--num-gpus should", "deepspeed --num_gpus=-1 a.py"),
        ("sglang serve --nnodes $N", 'not "$N"', "sglang serve --nnodes 2"),
        ("deepspeed --num_nodes two a.py", "--num-nodes should", "deepspeed --num_nodes=-1 a.py"),
        ("accelerate launch a.py", "name it with --master", "accelerate launch --num_machines 1 a.py"),
    ],
)
def test_a_count_that_does_not_fit_is_not_cleared(pair, command, why, look_alike):
    report = check(pair, "--", *command.split(" "))
    assert report.verdict == "unknown" and why in report.json["conclusion"], str(report)
    assert "The command is" not in check(pair, "--", *look_alike.split(" ")).json["conclusion"]


def test_a_node_count_is_found_in_the_environment_and_behind_another_program(pair):
    for report in (
        check(pair, "--", "torchrun", "a.py", env={"PET_NNODES": "3"}),
        check(pair, "-e", "PET_NNODES=3", "--", "torchrun", "a.py"),
        check(pair, "--for", "gloo", "--", "bash", "-c", "torchrun --nnodes 3 a.py"),
    ):
        assert report.verdict == "unknown" and "for 3 nodes" in report.json["conclusion"], str(report)
    check(pair, "--for", "gloo", "--", "srun", "torchrun", "--nnodes=2", "a.py").assert_clear()


def test_vllm_with_engines_on_other_nodes_is_not_cleared_on_one(pair):
    def conclusion(options):
        return check(pair, "--", "vllm", "serve", "m", *options.split(), hosts="node1").json["conclusion"]

    assert "for several nodes" in conclusion("-dp 4 --data-parallel-size-local 2")
    assert "for several nodes" in conclusion("--headless -dp 4 -dpl 4")
    assert "for several nodes" in conclusion("-dp 2 --data-parallel-rank 1")
    assert "The command is" not in conclusion("-dp 4 -dpl 4")
    assert (
        "The command is"
        not in check(pair, "--", "vllm", "serve", "m", "-dp", "4", "-dpl", "2").json["conclusion"]
    )


def test_c10d_assigns_node_ranks_itself(pair):
    command = "torchrun --nnodes 2 --node_rank 2 --rdzv-backend c10d --rdzv-endpoint node1 a.py"
    assert "node rank" not in check(pair, "--", *command.split()).json["conclusion"]


def test_deepspeed_does_not_forward_gloos_variables(pair):
    env = {"GLOO_SOCKET_IFNAME": "eth0", "NCCL_SOCKET_IFNAME": "eth0"}
    finding = check(pair, "--for", "deepspeed", env=env).assert_only(
        "launch.env_not_forwarded", ["node2"], "warning"
    )
    assert finding.data["variables"] == ["GLOO_SOCKET_IFNAME"]


@pytest.mark.parametrize(
    ("command", "on_node2"),
    [
        (
            "torchrun --node_rank 0 --max-restarts 3 a.py --node_rank 7",
            "--max-restarts 3 --nnodes=2 --nproc_per_node=2 --node_rank=1",
        ),
        (
            "nohup torchrun --nproc_per 5 --node_r 0 a.py",
            "node2: --nnodes=2 --nproc_per_node=2 --node_rank=1",
        ),
        (
            "vllm serve m -pp 2",
            "serve m -pp 2 --nnodes=2 --node-rank=1 --master-addr=10.10.0.1 --master-port=40000 --headless",
        ),
        (
            "sglang serve --model m",
            "--model m --nnodes=2 --node-rank=1 --dist-init-addr=10.10.0.1:40000 --tp-size=4",
        ),
        (
            "deepspeed --num_gpus 8 a.py",
            "--no_ssh --node_rank=1 --master_addr=10.10.0.1 --master_port=40000 a.py",
        ),
        (
            "ray start --head --num-cpus 3",
            "start --num-cpus 3 --block --address=10.10.0.1:40000 "
            "--node-ip-address=10.10.0.2 --min-worker-port=40001",
        ),
    ],
)
def test_run_starts_one_launcher_on_each_host_and_keeps_the_users_options(pair, command, on_node2):
    for node in pair.nodes:
        node.write(
            f"{LOCAL_BIN}/{command.removeprefix('nohup ').split()[0]}",
            '#!/bin/sh\necho "$(hostname): $*"; sleep 2\n',
            0o755,
        )
    done = run(pair, "-n", "2", "--ports", "40000-40999", "--", *command.split())
    lines = sorted(done.stdout.splitlines())
    assert done.returncode == 0 and [line[:5] for line in lines] == ["node1", "node2"], done.stderr
    assert on_node2 in lines[1] and lines[1].endswith(" 7") == command.endswith(" 7")


def test_a_shell_script_gets_the_rank_variables(pair):
    for node in pair.nodes:
        node.write("/opt/train.sh", 'echo "$RANK/$WORLD_SIZE $MASTER_ADDR:$MASTER_PORT"\n')
    done = run(pair, "--", "bash", "/opt/train.sh")
    assert sorted(done.stdout.splitlines()) == ["0/2 10.10.0.1:29500", "1/2 10.10.0.1:29500"], done.stderr
    assert run(pair, "--", "A=b", "printenv", "A").stdout == "b\nb\n"
