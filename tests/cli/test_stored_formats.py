"""A snapshot that any version wrote opens, whole, in this one. The samples are never rewritten."""

import gzip
import json
import os
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
FORMATS = REPOSITORY / "tests" / "formats"
ALLCLEAR = os.environ.get("ALLCLEAR") or REPOSITORY / "build" / "allclear"


def is_kept(old, new) -> bool:
    if isinstance(old, dict):
        return all(key in new and is_kept(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_kept, old, new))
    return old == new


def replay(name: str, copy: Path, subcommand: str = "check") -> dict:
    command = [ALLCLEAR, subcommand, "--json", "--from", FORMATS / name, "--save", copy]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    assert is_kept(json.loads((FORMATS / name).read_text()), json.loads(copy.read_text()))
    return report


def test_format_1(tmp_path):
    (finding,) = replay("snapshot-1.json", tmp_path / "copy.json")["findings"]
    assert (finding["id"], finding["hosts"]) == ("port.blocked", ["node3"])
    assert finding["data"]["open_ports"] == [[29500, 29500], [40000, 40999]]
    assert finding["remedies"][0]["tested"]


def test_format_1_with_gpus(tmp_path):
    cause, symptom = replay("snapshot-1-gpu.json", tmp_path / "copy.json")["findings"]
    assert (cause["id"], len(cause["data"]["devices"])) == ("pcie.acs", 8)
    assert (symptom["id"], symptom["data"]["setting"]) == ("p2p.corruption", "NCCL_P2P_LEVEL=NVL")
    assert symptom["remedies"][0]["tested"]


def test_format_1_with_speeds(tmp_path):
    report = replay("snapshot-1-bench.json", tmp_path / "copy.json")
    slow = report["findings"][0]
    assert (slow["id"], slow["hosts"], slow["data"]["direction"]) == ("net.slow_link", ["node2"], "outbound")
    assert {path["kind"] for path in report["measurements"]} == {"tcp", "gpu"}
    assert len(report["collectives"]["rows"]) == 5


def test_format_2_with_logs(tmp_path):
    report = replay("snapshot-2-explain.json", tmp_path / "copy.json", "explain")
    assert (report["findings"][0]["id"], report["findings"][0]["hosts"]) == ("app.slow_rank", ["node2"])


def test_format_2_with_ranks(tmp_path):
    (finding,) = replay("snapshot-2-stuck.json", tmp_path / "copy.json", "stuck")["findings"]
    assert (finding["id"], finding["hosts"]) == ("app.slow_rank", ["node2"])


@pytest.mark.parametrize("subcommand", ["check", "fix", "explain", "stuck"])
@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("snapshot-1.json", "check"),
        ("snapshot-2-explain.json", "explain"),
        ("snapshot-2-stuck.json", "stuck"),
    ],
)
def test_a_snapshot_of_another_command_names_the_one_that_reads_it(subcommand, name, reader):
    done = subprocess.run([ALLCLEAR, subcommand, "--from", FORMATS / name], capture_output=True, text=True)
    is_refused = reader != subcommand.replace("fix", "check")
    assert (done.returncode == 2) == is_refused == (f"allclear {reader} --from" in done.stderr)


def test_bench_refuses_a_snapshot_with_no_timings():
    done = subprocess.run(
        [ALLCLEAR, "bench", "--from", FORMATS / "snapshot-1.json"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "") and "allclear check --from" in done.stderr


def check_saved_as(tmp_path, content: bytes) -> subprocess.CompletedProcess:
    (tmp_path / "saved.json").write_bytes(content)
    command = [ALLCLEAR, "check", "--json", "--from", tmp_path / "saved.json"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_snapshot_that_another_program_saved_gives_the_same_report(tmp_path, encoding):
    clean = (FORMATS / "snapshot-1-gpu.json").read_bytes()
    text = json.dumps(json.loads(clean), indent=2, sort_keys=True).replace("\n", "\r\n")
    report = check_saved_as(tmp_path, text.encode(encoding)).stdout
    assert "pcie.acs" in report and report == check_saved_as(tmp_path, clean).stdout


def test_a_snapshot_that_is_not_text_is_refused_for_that_reason(tmp_path):
    clean = (FORMATS / "snapshot-1.json").read_bytes()
    for content in (gzip.compress(clean), clean.decode().encode("utf-16-le"), clean + b"\0more"):
        done = check_saved_as(tmp_path, content)
        assert done.returncode == 2 and "binary, or UTF-16 without a byte-order mark" in done.stderr
