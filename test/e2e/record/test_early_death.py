"""A recorder that is killed before its first regular drain still leaves a run."""
import subprocess

from harness import read_samples, wait_until


def test_the_start_and_the_first_readings_do_not_wait_for_a_tick(metrihost):
    journal = metrihost.folder / "run/journal"
    with metrihost.start("run", "-o", "run", "-i", "100s", "--plugin", metrihost.plugin("ancient"),
                         "-e", "task-clock", "cat", stdin=subprocess.PIPE) as process:
        def recovers_both():
            copy = metrihost.folder / f"copy-{journal.stat().st_size}"
            if copy.exists():
                return False
            copy.mkdir()
            (copy / "journal").write_bytes(journal.read_bytes())
            metrihost("recover", copy.name)
            return len([samples for samples in read_samples(copy).values() if samples]) >= 2

        try:
            wait_until(lambda: journal.exists() and b"started\0" in journal.read_bytes())
            wait_until(recovers_both, seconds=10)
        finally:
            process.stdin.close()
