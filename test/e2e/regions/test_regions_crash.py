"""What is left of the regions when the program, the recorder or the journal breaks."""
import random
import shutil
import signal
import struct
import time

import pytest

from harness import assert_valid
from region_traces import calls, timeline, tree

HEADER_SIZE, BLOCK = 32, struct.Struct("QIIQ")
FIRST_REGION_RECORD = 9


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_a_crash_loses_no_call(metrihost, folder, number):
    script = f"+main 200000( +hot count=n=1 -hot ) +last -last +hot signal={number:d}"
    report = metrihost.record("--", "prlimit", "--core=0", metrihost.target("marked"),
                              *script.split(), status=-number)
    assert calls(report) == {"main": 1, "main/hot": 200001, "main/last": 1}
    assert [region["open"] for region in report["regions"]] == [True, True, False]
    assert report["threads"][0]["totals"]["n"] == 200000
    assert "main/last" in [call.path for call in timeline(folder / "run")]


def blocks(journal):
    at = HEADER_SIZE
    while at + BLOCK.size <= len(journal):
        _, producer, size, written = BLOCK.unpack_from(journal, at)
        at += BLOCK.size
        if at + size > len(journal):
            return
        records, end = [], at + size
        while at < end:
            records.append(journal[at:at + struct.unpack_from("I", journal, at)[0]])
            at += len(records[-1])
        yield producer, written, records


def pack_block(producer, written, records):
    body = b"".join(records)
    body = struct.pack("IIQ", producer, len(body), written) + body
    checksum = 0xcbf29ce484222325
    for word, in struct.iter_unpack("Q", body):
        checksum = (checksum ^ word) * 0x100000001b3 % 2**64
        checksum ^= checksum >> 32
    return struct.pack("Q", checksum) + body


def kill_recorder(metrihost, script, is_ready):
    """The script ends in `read`, which holds the program until the recorder is dead."""
    journal = metrihost.folder / "run/journal"
    with metrihost.start("run", "-o", "run", "-i", "1s", "--", metrihost.target("marked"),
                         *script, stdin=-1) as recorder:
        deadline = time.monotonic() + 60
        while not (journal.exists() and is_ready(journal.read_bytes())):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        recorder.kill()
        recorder.wait()
        return recorder.communicate("\n")[0]


def test_the_tree_of_a_sleeping_thread_outlives_the_recorder(metrihost, folder):
    script = "+main 123456( +hot -hot ) +asleep read 9( thread( +a -a ) ) "
    script += "20( 5000( +b%d -b%d ) ) say=alive"
    printed = kill_recorder(metrihost, script.split(), lambda journal: (
        journal.count(b"asleep\0") >= 2 and struct.pack("QQ", 0, 123456) in journal))
    assert printed.split()[-1] == "alive"
    metrihost("recover", "run", status=None)
    report = metrihost.report()
    assert calls(report) == {"main": 1, "main/hot": 123456, "main/asleep": 1}
    assert tree(report)["main/asleep"]["open"]


def spoil(records, chance):
    """Drops some of the records of regions, repeats some, and changes a word in others."""
    for record in records:
        fate = chance.random() if record[4] >= FIRST_REGION_RECORD else 1
        if fate < 0.02:
            at = 4 * chance.randrange(2, len(record) // 4)
            word = chance.choice([0, 1, 2, 3, 2**16, 2**32 - 1])
            yield record[:at] + struct.pack("I", word) + record[at + 4:]
        elif fate < 0.04:
            yield from (record, record)
        elif fate > 0.08:
            yield record


def test_spoilt_and_cut_records_give_a_balanced_trace(metrihost, folder):
    marks = "; ".join(f"{metrihost.path} mark {words}"
                      for words in ("begin s", "begin t", "end t", "end s"))
    script = "+main string=k=v 8( pass=a count=n=1 +b +a -a -b -a ) thread( +c reset -c )".split()
    kill_recorder(metrihost, [*script, f"shell={marks}", "meta=last=word", "read"],
                  lambda journal: b"meta.last\0" in journal)
    journal = (folder / "run/journal").read_bytes()
    for seed in range(25):
        chance = random.Random(seed)
        body = b"".join(pack_block(producer, written, spoil(records, chance))
                        for producer, written, records in blocks(journal))
        shutil.rmtree(folder / "run")
        (folder / "run").mkdir()
        cut = chance.randrange(len(body)) if seed % 5 == 0 else None
        (folder / "run/journal").write_bytes(journal[:HEADER_SIZE] + body[:cut])
        metrihost("recover", "run", status=None)
        assert_valid(folder / "run")
        assert {call.path for call in timeline(folder / "run")} <= set(tree(metrihost.report()))
