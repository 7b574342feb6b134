"""Measures the coordinator of `allclear check` against simulated agents, at 410 and 4,096 hosts of 8 rails.

The agents speak the real frames and messages, behind a stand-in for srun that `make test-unit` builds.
A run counts only if its answer is right. The exit status is 1 if a target is missed.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/support"))

from simulated_agents import Simulated, check_simulated
from table import Row, ratios, show

SMALL, LARGE = 410, 4096
FAULTS = ("--firewalled=6", "--lost-rack=96", "--dead-adapter=300")
CASES = {
    "healthy": ((), []),
    "three faults": (FAULTS, ["net.unreachable", "port.blocked", "rdma.unreachable"]),
    "healthy, with 8 GPUs each": (("--gpus=8",), []),
}


def run(hosts: int, case: str) -> tuple[Simulated, float]:
    """With its peak megabytes. A direct child would report this script's own peak, if that were higher."""
    arguments, causes = CASES[case]
    with tempfile.NamedTemporaryFile("r") as peak:
        done = check_simulated(hosts, *arguments, wrapper=["/usr/bin/time", "-q", "-f%M", "-o", peak.name])
        megabytes = int(peak.read()) * 1024 / 1e6
    if sorted(it.id for it in done.report.problems) != causes or done.report.verdict == "unknown":
        sys.exit(f"{hosts} hosts, {case}: misdiagnosed\n{done.report}")
    return done, megabytes


def rows_of(case: str, rounds: int) -> list[Row]:
    small, large, peaks = [], [], []
    for _ in range(rounds):
        small.append(run(SMALL, case)[0])
        done, peak = run(LARGE, case)
        large.append(done)
        peaks.append(peak)
    seconds = [it.coordinator_seconds for it in large]
    growth = ratios(seconds, [it.coordinator_seconds for it in small])
    n_log_n = LARGE * math.log(LARGE) / (SMALL * math.log(SMALL))
    return [
        Row(f"{LARGE} hosts, {case}: processor", seconds, "s", 10 if "faults" in case else 6),
        Row("  by the clock, agents included", [it.seconds for it in large], "s"),
        Row("  peak memory", peaks, "MB", 500),
        Row(f"  against {SMALL} hosts", growth, "x", n_log_n),
        Row("  sent to each node", [it.bytes_sent / 1e6 for it in large], "MB"),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="runs behind each median (default 3)")
    rounds = max(parser.parse_args().rounds, 1)
    return show([row for case in CASES for row in rows_of(case, rounds)])


if __name__ == "__main__":
    sys.exit(main())
