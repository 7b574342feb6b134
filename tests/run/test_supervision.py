"""`run` loses no work and no output that the plain launcher keeps."""

import os
import pty
import re
import signal
import subprocess
import time

import pytest

from lab import INSTALLED, USER, faults, wait_until
from lab.launch import assert_nothing_left, leftovers

only_torchrun = pytest.mark.parametrize(
    "launching", ["torchrun", pytest.param("real torchrun", marks=pytest.mark.slow)], indirect=True
)
one_launcher = pytest.mark.parametrize("launching", ["torchrun"], indirect=True)


def go(lab):
    for node in lab.nodes:
        node.write("/tmp/go", "")


def wait_for_file(lab, path):
    wait_until(lambda: all(node.path(path).exists() for node in lab.nodes), path)


def line_with(stream, text):
    for line in stream:
        if text in line:
            return line
    raise AssertionError(f"no line has {text!r}")


def started(launching, *command):
    job = launching.start("--", "trainer", *command)
    assert len([job.stdout.readline() for _ in launching.lab.nodes]) == 2
    return job


def paste_command(lab, line, option):
    command = [command for command in re.findall("`([^`]*)`", line) if option in command][-1]
    return lab.start(f"PATH=/opt/allclear:$PATH\n{command}")


def ranks(lab):
    return [
        argv for node in lab.nodes for argv in node.processes().values() if "/trainer" in " ".join(argv[:2])
    ]


@only_torchrun
@pytest.mark.slow
def test_a_checkpoint_outlasts_another_hosts_failure(launching):
    job = launching.start("--", "trainer", "checkpoint")
    line = line_with(job.stderr, "left to finish")
    assert "torchrun on node2 ended with status 1" in line and "ranks on node1" in line
    # By then it would have ended a launcher that had no rank.
    time.sleep(7)
    go(launching.lab)
    done = job.wait()
    assert (done.returncode, done.stdout) == (1, "saved\n")
    assert_nothing_left(launching.lab)


@one_launcher
def test_a_launcher_that_only_waits_for_a_failed_one_is_ended_with_a_reason(launching):
    launching.lab["node1"].write("/opt/local/bin/torchrun", "#!/bin/sh\nexec sleep 600\n", 0o755)
    done = launching.run("--", "trainer", "checkpoint")
    assert done.returncode == 1
    assert "torchrun on node1 gets SIGTERM, since the job has failed and no rank is left" in done.stderr
    assert_nothing_left(launching.lab)


@one_launcher
def test_a_forced_start_without_one_host_fails(launching):
    launching.lab["node1"].write("/opt/local/bin/torchrun", "#!/bin/sh\nexec sleep 600\n", 0o755)
    launching.lab["node2"].stop_sshd()
    done = launching.run("--force", "--", "trainer", "checkpoint")
    assert done.returncode == 127 and "did not start on node2" in done.stderr
    assert_nothing_left(launching.lab)


@only_torchrun
def test_a_detached_upload_outlives_a_good_job(launching):
    lab = launching.lab
    done = launching.run("--ports", "20000-20999", "--", "trainer", "upload")
    assert done.returncode == 0 and "left processes running on node[1-2]" in done.stderr
    go(lab)
    wait_for_file(lab, "/tmp/uploaded")
    assert paste_command(lab, done.stderr, "--follow").wait().stdout == "uploaded\n" * 2
    assert_nothing_left(lab)


@pytest.mark.slow
def test_a_silent_upload_leaves_nothing_behind(launching):
    script = "setsid sh -c 'until [ -e /tmp/go ]; do sleep 0.05; done; touch /tmp/uploaded' >/dev/null 2>&1 &"
    done = launching.run("--", "sh", "-c", script + " sleep 0.5")
    assert done.returncode == 0 and "left processes" not in done.stderr
    go(launching.lab)
    wait_for_file(launching.lab, "/tmp/uploaded")
    assert_nothing_left(launching.lab)


@pytest.mark.slow
def test_sigusr1_spares_a_ranks_helpers(launching):
    job = started(launching, "helper")
    job.signal(signal.SIGUSR1)
    done = job.wait()
    assert (done.returncode, done.stdout) == (0, "helper lives\n" * 2)


@pytest.mark.slow
def test_each_rank_gets_a_signal_once(launching):
    job = started(launching, "counts_signals")
    job.signal_group(signal.SIGINT)
    done = job.wait()
    assert (done.returncode, done.stdout) == (0, "once\n" * 2)


@pytest.mark.slow
def test_ctrl_c_ends_the_work_inside_a_script_and_says_so(launching):
    job = launching.start("--", "sh", "-c", "trainer two_parts 0; true")
    assert all(job.stdout.readline().startswith("before") for _ in range(2))
    job.signal_group(signal.SIGINT)
    done = job.wait()
    assert done.returncode == 128 + signal.SIGINT and "Got SIGINT, so every rank gets SIGINT" in done.stderr
    assert ranks(launching.lab) == []
    assert_nothing_left(launching.lab)


@pytest.mark.slow
def test_a_killed_allclear_leaves_the_job_to_be_followed(launching):
    lab = launching.lab
    job = started(launching, "two_parts", "0")
    job.signal(signal.SIGKILL)
    job.wait()
    go(lab)
    wait_for_file(lab, "/tmp/finished")
    done = launching.run("--follow")
    assert done.returncode == 0
    assert sorted(done.stdout.splitlines()) == [
        f"{moment} on node{n}" for moment in ("after", "before") for n in (1, 2)
    ]
    assert_nothing_left(lab)
    assert "No job was found" in launching.run("--follow").stderr


@pytest.mark.slow
def test_stop_from_another_terminal(launching):
    job = started(launching, "two_parts", "0")
    follower = launching.start("--follow")
    assert follower.stdout.readline().startswith("before")
    follower.signal(signal.SIGINT)
    assert "Leaving the job" in follower.wait().stderr and len(ranks(launching.lab)) == 2
    stopped = launching.run("--stop")
    assert stopped.returncode == 0 and "every rank gets SIGTERM" in stopped.stderr
    done = job.wait()
    assert done.returncode != 0 and "not known" not in done.stderr and ranks(launching.lab) == []
    assert_nothing_left(launching.lab)


@pytest.mark.from_head
@pytest.mark.slow
def test_a_broken_connection_is_made_again(launching):
    lab = launching.lab
    job = started(launching, "two_parts", "0")
    for pid, argv in lab.head.processes().items():
        if argv[0] == "ssh":
            lab.head.run(f"kill -9 {pid}")
    line = line_with(job.stderr, "The connection to node1 is lost")
    assert "--follow" in line and "--stop" in line
    go(lab)
    done = job.wait()
    assert (done.returncode, sorted(done.stdout.splitlines())) == (0, ["after on node1", "after on node2"])
    assert_nothing_left(lab)


@pytest.mark.slow
@pytest.mark.from_head
@pytest.mark.parametrize("launching", ["mpirun", "real torchrun"], indirect=True)
def test_the_callers_network_is_gone_for_minutes(launching):
    lab = launching.lab
    job = started(launching, "two_parts", "0")
    faults.add_rule(lab.head, "input", "iifname eth0 drop")
    faults.add_rule(lab.head, "output", "oifname eth0 drop")
    done = job.wait(timeout=400)
    assert done.returncode == 3 and "Nothing has come from node1" in done.stderr
    lab.head.nft("flush ruleset")
    assert len(ranks(lab)) == 2
    go(lab)
    followed = paste_command(lab, done.stderr.splitlines()[-1], "--follow").wait()
    assert (
        followed.returncode == 0
        and "after on node1" in followed.stdout
        and "after on node2" in followed.stdout
    )


@one_launcher
def test_a_terminal_that_hangs_up_leaves_the_job_running(launching):
    lab = launching.lab
    words = [INSTALLED, "run", "-H", lab.host_list, "--via", "torchrun", "--", "trainer", "two_parts", "5"]
    screen, terminal = pty.openpty()
    # Under nohup, the test's own process ignores the signal.
    enter = ["env", "--default-signal=HUP"]
    enter += ["nsenter", "-t", str(lab.console.pid), "-n", "-u", "-m", "-i", "-p", "setsid", "--ctty"]
    enter += [
        "setpriv",
        f"--reuid={USER.uid}",
        f"--regid={USER.uid}",
        "--clear-groups",
        "env",
        "-i",
        "-C",
        USER.home,
    ]
    enter += ["PATH=/opt/local/bin:/usr/bin:/bin", f"HOME={USER.home}"]
    with subprocess.Popen([*enter, *words], stdin=terminal, stdout=terminal, stderr=terminal):
        os.close(terminal)
        shown = b""
        while shown.count(b"before") < 2:
            shown += os.read(screen, 4096)
        os.close(screen)
    assert len(ranks(lab)) == 2
    go(lab)
    done = launching.run("--follow")
    assert done.returncode == 1 and "after on node2" in done.stdout


@pytest.mark.from_head
@pytest.mark.slow
def test_a_slow_reader_loses_no_output(launching):
    lines = 30_000
    job = launching.start("--", "trainer", "flood", str(lines))
    wait_for_file(launching.lab, "/tmp/finished")
    wait_until(lambda: not ranks(launching.lab), "the ranks to end")
    done = job.wait()
    assert done.returncode == 0
    expected = [f"node{n} {number} {'x' * 100}" for n in (1, 2) for number in range(lines)]
    if launching.via == "torchrun":
        assert sorted(done.stdout.splitlines()) == sorted(expected)
    # mpirun itself may put one rank's text into the middle of another's line.
    assert len(done.stdout) == sum(len(line) + 1 for line in expected)
    assert_nothing_left(launching.lab)


@one_launcher
@pytest.mark.slow
def test_output_moves_on_from_a_full_disk_and_every_byte_arrives(launching):
    lab = launching.lab
    lab["node2"].run("mount -t tmpfs -o size=9m,mode=1777 tmpfs /tmp")
    rank = "head -c 40000000 /dev/urandom | tee copy; cksum <copy >&2; rm copy"
    done = lab.start(f"{INSTALLED} run -H node2 --via torchrun -- sh -c '{rank}' | cksum").wait()
    assert done.stdout.endswith(" 40000000\n") and done.stdout in done.stderr
    assert_nothing_left(lab)


@pytest.mark.slow
def test_the_first_rank_gets_the_input(launching):
    text = "".join(f"{number}\n" for number in range(40_000))
    done = launching.start("--", "wc", "-c").wait(text)
    assert (done.returncode, sorted(done.stdout.split())) == (0, ["0", str(len(text))])


@one_launcher
def test_output_that_cannot_be_written_is_kept(launching):
    lab = launching.lab
    go(lab)
    done = lab.start(f"{INSTALLED} run -H node2 --via torchrun -- trainer two_parts 0 >/dev/full").wait()
    assert "No space left on device" in done.stderr and leftovers(lab)
    assert paste_command(lab, done.stderr, "--follow").wait().stdout == "before on node2\nafter on node2\n"
    assert_nothing_left(lab)
