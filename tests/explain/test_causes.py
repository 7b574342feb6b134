import re

import pytest

from explain.reading import commands, problems, said
from explain.texts import (
    DONE,
    FAULTS,
    HEALTHY,
    LOST,
    MESSAGES,
    NO_PLUGIN,
    ONLY_NARROWED,
    XID,
    info,
    pair,
    rank,
    timeout,
    warn,
    work,
)


@pytest.mark.parametrize("cause", FAULTS)
def test_each_cause_fires_and_its_look_alike_does_not(explain, cause):
    faulty, healthy = FAULTS[cause]
    report = explain(faulty)
    assert cause in problems(report)[: 3 if cause in ONLY_NARROWED else 1]
    assert re.search(r"stdin:\d+: \S", said(report["findings"][0]))
    assert problems(explain(healthy)) == []


@pytest.mark.parametrize("words", MESSAGES)
def test_each_message_leads_and_its_look_alike_does_not(explain, words):
    faulty, other = MESSAGES[words]
    assert words in said(explain(faulty)["findings"][0])
    assert not any(words in it["summary"] for it in explain(other)["findings"][:1])


def test_every_published_cause_has_a_text(shared):
    # The list ends with ids that are reserved for causes to come.
    listed = (shared / "reference/causes.md").read_text().partition("## To add")[0]
    published = re.findall(r"^\| `([a-z0-9]+\.\w+)`", listed, re.MULTILINE)
    assert len(published) > 70 and set(published) <= set(FAULTS)


def test_the_first_rank_to_fail_is_blamed(explain, tmp_path):
    (tmp_path / "a.log").write_text(rank(0) + "2026-01-05 10:00:09 ValueError: a peer is gone\n" + LOST)
    (tmp_path / "b.log").write_text(rank(1) + "2026-01-05 10:00:02 KeyError: 'labels'\n")
    report = explain("", "a.log", "b.log")
    first = report["findings"][0]
    assert (problems(report), first["hosts"]) == (["app.rank_died"], ["node2"])
    assert "b.log:9: KeyError: 'labels'" in said(first) and "on node1 follow from this" in said(first)
    assert "does not rule out" in report["conclusion"]


def test_a_fault_of_the_hardware_is_not_put_down_to_the_program(explain):
    text = "RuntimeError: CUDA error: an illegal memory access was encountered\n" + LOST + XID.format(79)
    assert problems(explain(text)) == ["gpu.fell_off_bus"]


def test_the_host_that_chose_otherwise_is_blamed(explain):
    text = "".join(rank(n, network="Socket" if n == 2 else "IB", until="met") for n in range(4))
    assert explain(text)["findings"][0]["hosts"] == ["node3"]


def test_an_odd_interface_is_not_blamed_once_the_ranks_have_connected_over_it(explain):
    channel = "Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0"
    text = "".join(
        rank(n, interface=f"cni0:10.0.0.{n + 1}") + info(channel, f"node{n + 1}") for n in range(2)
    )
    connected = "".join(info("Connected all rings", f"node{n + 1}") for n in range(2))
    assert problems(explain(text + LOST))[0] == "net.wrong_interface"
    assert problems(explain(text + connected + LOST))[0] == "app.rank_died"


def test_the_watchdogs_word_on_a_lost_peer_is_no_time_out(explain):
    watchdog = "[rank0]:[E ProcessGroupNCCL.cpp:2303] failure detected by watchdog at work sequence id: 8\n"
    assert problems(explain(HEALTHY + watchdog))[0] == "app.slow_rank"
    assert problems(explain(HEALTHY + LOST + watchdog))[0] == "app.rank_died"


def test_the_rank_that_kept_the_others_waiting_is_named(explain):
    first = explain(HEALTHY + timeout(0, 7) + work(0, 7, 6) + work(1, 6, 6))["findings"][0]
    assert (first["id"], first["hosts"]) == ("app.slow_rank", ["node2"])


def test_ranks_that_send_unlike_amounts_by_right_are_no_mismatch(explain):
    text = timeout(0, 7, "ALLTOALL_BASE", 8) + timeout(1, 7, "ALLTOALL_BASE", 16)
    assert explain(text)["findings"][0]["confidence"] == "possible"


def test_a_silent_log_gets_three_candidates_and_the_command_that_settles_them(explain):
    report = explain(pair(until="waiting", extra="NCCL_SOCKET_IFNAME set by environment to ^docker"))
    candidates = [it for it in report["findings"] if it["severity"] == "error"]
    assert [it["confidence"] for it in candidates] == ["possible"] * 3
    assert "Init START" in said(candidates[0])
    for candidate in candidates:
        assert commands(candidate) == ["allclear check -H 'node[1-2]' -e 'NCCL_SOCKET_IFNAME=^docker'"]


def test_the_command_repeats_the_interface_that_gloo_did_not_find(explain):
    (finding,) = explain("RuntimeError: ifa != nullptr. Unable to find address for: eth7\n")["findings"]
    assert commands(finding) == ["allclear check -e GLOO_SOCKET_IFNAME=eth7"]


def test_net_ib_in_a_message_does_not_mean_infiniband(explain):
    failure = warn("NET/IB : Got completion with error 12, opcode 0, len 0, vendor err 129")
    assert "roce.gid_index" in problems(explain(failure))
    assert "roce.gid_index" not in problems(explain(pair(network="IB", adapters="[0]mlx5_0:1/IB") + failure))


def test_a_ras_report_names_the_process_that_is_gone(explain):
    text = (
        "Job summary\n===========\n\nErrors\n======\n\nDEAD\n"
        "  1 job process is considered dead (unreachable via the RAS network)\n"
        "  Process 4242 on node 10.0.0.2 managing GPU 0\n\nWarnings\n========\n"
    )
    first = explain(HEALTHY + text)["findings"][0]
    assert (first["id"], first["hosts"]) == ("app.rank_died", ["node2"])


@pytest.mark.parametrize(("passed", "expected"), [(54, ["p2p.corruption"]), (None, [])])
def test_nccls_own_diagnostics_are_read(explain, passed, expected):
    line = (
        f"[INFO] p2p: only {passed}/56 GPU-to-GPU peer accesses passed verification"
        if passed
        else "[OK] p2p: verified P2P access in both directions between every GPU pair (56 peer accesses)"
    )
    assert problems(explain(f"{HEALTHY}node1:100 NCCL DIAG {line}\n"))[:1] == expected


def test_harmless_lines_are_named_as_such(explain):
    report = explain(NO_PLUGIN + warn("NET/IB :SHARP coll init error") + HEALTHY + DONE)
    (note,) = report["findings"]
    assert (report["verdict"], note["id"], len(note["evidence"])) == ("clear", "log.harmless", 2)


@pytest.mark.parametrize("text", ["", "Dear all,\nmy job is slow.\n"])
def test_with_nothing_recognised_it_says_how_to_get_a_better_log(explain, text):
    report = explain(text)
    assert (report["verdict"], report["findings"]) == ("unknown", [])
    assert "NCCL_DEBUG=INFO" in report["conclusion"]
