import json
import random

import pytest

from program import EXAMPLE


def test_the_example_replays_to_blocked_ports(offline, report_schema):
    result = offline("check", "--json", "--from", EXAMPLE)
    assert (result.status, result.finding_ids[0]) == (1, "port.blocked"), result
    finding = result.json["findings"][0]
    assert (finding["hosts"], finding["confidence"]) == (["node3"], "proven")
    assert finding["data"]["open_ports"] == [[29500, 29500], [40000, 40999]]
    report_schema.validate(result.json)
    assert "40000-40999" in offline("check", "--from", EXAMPLE).stdout
    assert offline.ssh_calls() == []


def test_a_replay_ignores_the_environment_that_it_runs_in(offline):
    replay = ("check", "--json", "--from", EXAMPLE)
    assert offline(*replay, environment={"NCCL_SOCKET_IFNAME": "nosuch0"}).json == offline(*replay).json


def test_a_snapshot_replays_to_the_same_report(allclear):
    live = allclear("check", "--json", "--save", "saved.json", "-e", "NCCL_SOCKET_IFNAME=nosuch0")
    replayed = allclear("check", "--json", "--from", "saved.json")
    assert live.finding_ids and (replayed.status, replayed.json) == (live.status, live.json)


def test_only_the_jobs_variables_enter_a_snapshot_or_report(allclear):
    others = ["AWS_SECRET_ACCESS_KEY", "HF_TOKEN", "WANDB_API_KEY", "MY_NCCL_TOKEN", "FILE_KEY", "nccl_key"]
    (allclear.folder / "nccl.conf").write_text("NCCL_ALGO=Ring\nHF_TOKEN=private\n# private\n")
    environment = dict.fromkeys(others, "private") | {"NCCL_PROTO": "Simple", "NCCL_CONF_FILE": "nccl.conf"}
    result = allclear("check", "--json", "-v", "--save", "saved.json", environment=environment)
    saved = (allclear.folder / "saved.json").read_text()
    assert "NCCL_PROTO" in saved and "NCCL_ALGO=Ring" in saved
    assert [word for word in [*others, "private"] if word in saved + result.stdout + result.stderr] == []


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("missing/saved.json", "no such file"),
        ("tools", "directory"),
        ("/proc/version/saved.json", "directory"),
    ],
)
def test_a_snapshot_that_cannot_be_saved_is_status_2(allclear, path, cause):
    result = allclear("check", "--save", path)
    assert result.status == 2 and path in result.stderr and cause in result.stderr.lower(), result


def example_with(**fields) -> bytes:
    return json.dumps(json.loads(EXAMPLE.read_text()) | fields).encode()


DAMAGED = {
    "empty": (lambda: b"", "empty"),
    "truncated": (lambda: EXAMPLE.read_bytes()[:2000], "cut short"),
    "binary": (lambda: random.Random(1).randbytes(4096), "it is binary"),
    "prose": (lambda: b"node1 slots=8\n", "JSON"),
    "a list": (lambda: b"[1, 2]", "format"),
    "another program's": (lambda: b'{"name": "package"}', "format"),
    "deeply nested": (lambda: b"[" * 1_000_000 + b"]" * 1_000_000, "nested"),
    "newer": (lambda: example_with(format=3), "format 3, newer"),
    "format as text": (lambda: example_with(format="1"), "format"),
    "hosts as a number": (lambda: example_with(hosts=4), "hosts"),
    "name as a number": (lambda: example_with(hosts=[{"name": 1}]), "hosts[0].name"),
    "too many hosts": (lambda: example_with(hosts=[{"name": "n"}] * 16385), "more than 16384 hosts"),
    "no hosts": (lambda: example_with(hosts=[]), "no hosts"),
    "experiments on unlisted hosts": (lambda: example_with(hosts=[{"name": "node1"}]), "host"),
}


@pytest.mark.parametrize(("content", "cause"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_snapshot_is_refused_with_its_cause(offline, content, cause):
    (offline.folder / "damaged").write_bytes(content())
    offline("check", "--from", "damaged").assert_refused("damaged", cause)


@pytest.mark.parametrize(
    ("path", "cause"), [("missing", "no such file"), ("/usr", "directory"), ("/dev/zero", "")]
)
def test_a_snapshot_that_cannot_be_read_is_refused(offline, path, cause):
    offline("check", "--from", path).assert_refused(path, cause)


def test_a_report_given_as_a_snapshot_points_to_save(offline):
    (offline.folder / "report.json").write_text(offline("check", "--json", "--from", EXAMPLE).stdout)
    offline("check", "--from", "report.json").assert_refused("--save")


def members(value):
    """Every container and key in the first few items of each list, at any depth."""
    keys = list(value) if isinstance(value, dict) else range(min(len(value), 4))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from members(value[key])


def test_no_edit_to_a_snapshot_crashes_the_replay(offline):
    snapshot = json.loads(EXAMPLE.read_text())
    chooser = random.Random(2)
    places = list(members(snapshot))
    statuses = set()
    for container, key in chooser.sample(places, min(len(places), 200)):
        original = container[key]
        container[key] = chooser.choice([type(original)()] * 3 + [None, -1, 70000, "x", [], {}])
        (offline.folder / "edited.json").write_text(json.dumps(snapshot))
        result = offline(
            "check", "--from", "edited.json", "--html", "page", "--prometheus", "metrics", "--redact"
        )
        assert result.status in (0, 1, 2, 3), f"{key} set to {container[key]!r}: {result}"
        statuses.add(result.status)
        container[key] = original
    assert statuses >= {1, 2}


def test_a_verdict_on_some_checks_says_so(offline):
    for area, status, words in [
        ("gpu", 3, "nothing was checked"),
        ("dns", 0, "the checks that were selected"),
    ]:
        result = offline("check", "--from", EXAMPLE, "--only", area)
        assert result.status == status and words in result.stdout


def test_explain_points_a_snapshot_to_from(offline):
    assert "--from" in offline("explain", EXAMPLE).stderr
