"""Runs the real coordinator against the simulated agents of tests/standin/srun.cc. No packet is sent."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import built_binary
from lab.report import Report
from machine.runner import STANDINS


@dataclass(frozen=True)
class Simulated:
    report: Report
    seconds: float
    coordinator_seconds: float
    bytes_sent: int  # to each node of the step that got the most


def check_simulated(
    hosts: int, *cluster: str, options: Sequence[str] = (), wrapper: Sequence[str] = ()
) -> Simulated:
    """`cluster` holds the stand-in's own arguments, and `wrapper` a program that runs allclear."""
    environment = {
        "PATH": f"{STANDINS}/srun:/usr/bin:/bin",
        "SLURM_JOB_ID": "1",
        "SLURM_JOB_NODELIST": f"node[1-{hosts}]",
        "NCCL_SOCKET_IFNAME": "eth0",
    }
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as output:
        account = Path(directory, "account")
        command = [*wrapper, str(built_binary()), "check", "--json", "--quiet", "--timeout", "300", *options]
        command += [
            f"--launcher-arg={argument}"
            for argument in (*cluster, f"--hosts={hosts}", f"--account={account}")
        ]
        began = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stdout=output)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        report = Report(json.load(output), "", 0)
        steps = [line.split() for line in account.read_text().splitlines()]
    # The coordinator's usage includes that of the children that it has waited for.
    own_seconds = usage.ru_utime + usage.ru_stime - sum(float(step[1]) for step in steps)
    return Simulated(report, seconds, own_seconds, max(int(step[0]) for step in steps))
