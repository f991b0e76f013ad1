"""A run outlives its recorder, and a full disk."""
import os
import random
import resource
import signal
import struct
import subprocess
import time

from harness import (ABANDONS_MEMORY,
                     OWN_MOUNTS, assert_valid, metrics, problems, read_samples, state_of, totals,
                     wait_until)


def kill_a_recorder(metrihost, after_seconds):
    """Returns when it was killed, on the trace's clock."""
    with metrihost.start("run", "-o", "run", "-i", "1ms", "--plugin", metrihost.plugin("ancient"),
                         "-e", "task-clock", "sh", "-c", "echo $$; read line; echo survived",
                         stdin=subprocess.PIPE) as process:
        command = int(process.stdout.readline())
        with open(f"/proc/{process.pid}/task/{process.pid}/children") as children:
            workers = set(map(int, children.read().split())) - {command}
        assert "still being recorded" in metrihost("recover", "run", status=1).stderr
        time.sleep(after_seconds)
        process.kill()
        killed = time.monotonic_ns()
        process.wait()
        assert workers
        wait_until(lambda: not any(map(state_of, workers)))
        assert process.communicate("\n")[0] == "survived\n"
    return killed


def test_sigkill_loses_under_a_second_and_the_command_lives(metrihost):
    killed = kill_a_recorder(metrihost, 1.3)
    assert "metrihost recover" in metrihost("report", "run", status=1).stderr
    metrihost("recover", "run")
    assert_valid(metrihost.folder / "run")
    for samples in read_samples(metrihost.folder / "run").values():
        assert killed - samples[-1].time < 1e9
    report = metrihost.report()
    assert not report["complete"] and report["exit_status"] is None
    assert metrics(report)["task-clock"]["partial"]
    assert "whole already" in metrihost("recover", "run").stderr


def test_a_journal_cut_or_damaged_anywhere_gives_a_valid_trace(metrihost):
    kill_a_recorder(metrihost, 0.6)
    whole = (metrihost.folder / "run/journal").read_bytes()
    metrihost("recover", "run")
    answers = [(sample.time, 42) for sample in read_samples(metrihost.folder / "run")["answer"]]
    kept_by_cut = {}
    generator = random.Random(7)
    for case in range(30):
        place = generator.randrange(32, len(whole) if case > 8 else 1500)
        rest = bytes([whole[place] ^ 0x10]) + whole[place + 1:] if case % 2 else b""
        folder = metrihost.folder / f"case{case}"
        folder.mkdir()
        (folder / "journal").write_bytes(whole[:place] + rest)
        metrihost("recover", folder)
        assert_valid(folder)
        assert not metrihost.report(folder)["complete"]
        kept = [(sample.time, sample.value) for sample in read_samples(folder).get("answer", [])]
        assert kept == answers[:len(kept)]
        if not rest:
            kept_by_cut[place] = len(kept)
    counts = [kept_by_cut[place] for place in sorted(kept_by_cut)]
    assert counts == sorted(counts) and counts[0] == 0 and counts[-1] >= len(answers) / 4 > 0


def test_what_is_no_journal_is_refused_and_kept(metrihost):
    journal = metrihost.folder / "journal"
    for content, message in ((b"Dear diary" * 9, "not a journal"),
                             (b"MHJOURNL\x09" + bytes(23), "newer metrihost")):
        journal.write_bytes(content)
        assert message in metrihost("recover", ".", status=1).stderr
        assert journal.read_bytes() == content


def test_a_thread_without_an_id_is_a_malformed_record(metrihost):
    stream = struct.pack("IHHQiiII", 32, 5, 0, 5, 7, 0, 0, 0)
    block = struct.pack("IIQ", 1, len(stream), 9) + stream
    checksum = 0xcbf29ce484222325
    for (word,) in struct.iter_unpack("Q", block):
        checksum = (checksum ^ word) * 0x100000001b3 % 2**64
        checksum ^= checksum >> 32
    (metrihost.folder / "journal").write_bytes(
        b"MHJOURNL" + struct.pack("IiQQQ", 1, 0, 1, 1, checksum) + block)
    metrihost("recover", ".")
    assert_valid(metrihost.folder)
    assert "malformed record" in str(metrihost.report(".")["problems"])


def on_small_disk(metrihost, script, kib):
    """Runs a script with disk/ as a small file system, and $M as metrihost."""
    (metrihost.folder / "disk").mkdir()
    return subprocess.run(
        [*OWN_MOUNTS, "sh", "-c", f"mount -t tmpfs -o size={kib}k tmpfs disk && {script}"],
        cwd=metrihost.folder, env={**os.environ, **ABANDONS_MEMORY, "M": str(metrihost.path)},
        capture_output=True, text=True)


def test_a_full_disk_is_reported_and_recovered_once_there_is_room(metrihost):
    done = on_small_disk(metrihost, """
        $M run -o disk/run -i 200us -e task-clock -- \
            sh -c 'sleep 0.6; cat /dev/zero >disk/filler 2>&-; sleep 0.8; echo finished'
        echo status $?
        $M recover disk/run; echo status $?
        rm disk/filler; $M recover disk/run && cp -r disk/run run""", 2048)
    assert done.stdout.splitlines() == ["finished", "status 125", "status 1"], done.stderr
    assert "No space left" in done.stderr and "metrihost recover disk/run" in done.stderr
    assert_valid(metrihost.folder / "run")
    report = metrihost.report()
    assert not report["complete"] and "No space left" in problems(report, "loss")[0]
    assert metrics(report)["task-clock"]["partial"] and metrics(report)["task-clock"]["samples"] > 9


def test_the_whole_records_of_a_cut_block_are_kept(metrihost):
    done = on_small_disk(metrihost, """
        $M run -o disk/run -i 100us -e task-clock,page-faults -- sleep 0.6
        cp -r disk/run run""", 16)
    assert "No space left" in done.stderr
    journal = (metrihost.folder / "run/journal").read_bytes()
    written, at = 0, 32
    while at + 24 <= len(journal):
        end = at + 24 + struct.unpack_from("I", journal, at + 12)[0]
        at += 24
        while at < end and at + 8 <= len(journal):
            size, kind = struct.unpack_from("IH", journal, at)
            at += size
            written += kind == 7 and at <= len(journal)
    metrihost("recover", "run")
    assert len(read_samples(metrihost.folder / "run")["task-clock"]) == written > 200
    report = metrihost.report()
    assert ["No space left" in text for text in problems(report, "loss")] == [True]


def test_a_disk_that_is_full_for_a_while_costs_nothing(metrihost):
    done = on_small_disk(metrihost, """
        $M run -o disk/run -i 1ms -e task-clock -- \
            sh -c 'cat /dev/zero >disk/filler 2>&-; sleep 1; rm disk/filler' &&
        cp -r disk/run run""", 2048)
    assert done.returncode == 0, done.stderr
    assert metrihost.report()["complete"]


def test_no_room_for_a_large_archive_keeps_the_whole_journal(metrihost):
    done = on_small_disk(metrihost, f"""
        PUPPET_SYNC=3 PUPPET_COUNT=300000 \
            $M run -o disk/run --plugin {metrihost.plugin('puppet')}=a -- sh -c 'exit 4'
        echo status $?; ls disk/run; cp -r disk/run run""", 12 * 1024)
    assert done.stdout.splitlines() == ["status 4", "journal"], done.stderr
    metrihost("recover", "run")
    report = metrihost.report()
    assert report["complete"] and report["exit_status"] == 4 and totals(report)["a"] == 299999


def test_a_file_size_limit_is_like_a_full_disk(metrihost):
    # ThreadSanitizer maps a temporary file of its own if it can, which the limit would cut short.
    no_scratch = {**ABANDONS_MEMORY, "TMPDIR": "/nonexistent"}
    done = metrihost("run", "-o", "run", "-i", "100us", "-e", "task-clock", "sleep", "0.8",
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2048, 2048)),
                     env=no_scratch, status=125)
    assert "File too large" in done.stderr


def test_a_stopped_recorder_counts_the_ticks_that_it_missed(metrihost):
    with metrihost.start("run", "-o", "run", "-i", "1ms", "-e", "task-clock",
                         "sh", "-c", "echo; sleep 0.8") as process:
        process.stdout.readline()
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.4)
        process.send_signal(signal.SIGCONT)
        assert process.wait(30) == 0
    report = metrihost.report()
    assert report["missed_ticks"] > 300 and report["complete"]
