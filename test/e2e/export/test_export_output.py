"""Whatever goes wrong, `export` leaves its output whole or absent, and destroys nothing."""
import os
import resource
import shutil
import signal
import stat
import subprocess
import time

import pytest

import written_traces as written
from export_readers import FORMATS, csv_rows, long_run
from harness import BUILD, OWN_MOUNTS, Metrihost

each_format = pytest.mark.parametrize("format", FORMATS)


@pytest.fixture
def run(metrihost):
    with written.run(metrihost.folder / "run") as run:
        run.series("page-faults", written.ramp(1000))
    return metrihost.folder / "run"


def leftovers(metrihost):
    return set(os.listdir(metrihost.folder)) - {"run"}


@pytest.mark.parametrize("arguments, status, complaint", [
    (["run"], 2, "-o"), (["-o", "x.csv"], 2, "one folder"), (["run", "-o", "x"], 2, "--format"),
    (["run", "-f", "xml", "-o", "x"], 2, "perfetto"),
    (["run", "-f", "html", "-o", "x"], 2, "--html"),
    (["run", "-o", "x.csv", "--from", "3"], 2, "unit"),
    (["run", "-f", "ctf", "-o", "-"], 1, "folder"),
    (["run", "-o", "x.csv", "-m", "page-fault"], 1, "did you mean 'page-faults'"),
    (["run", "-o", "x.csv", "-m", ","], 1, "no samples"),
    (["run", "-o", "x.csv", "--derive", "x=page-fault"], 1, "did you mean 'page-faults'"),
    (["nowhere", "-o", "x.csv"], 1, "nowhere"),
    (["run", "-o", "no/x.csv"], 1, "no/x.csv"), (["run", "-o", "no/x.ctf"], 1, "no/x.ctf")])
def test_bad_requests(metrihost, run, arguments, status, complaint):
    assert complaint in metrihost("export", *arguments, status=status).stderr
    assert not leftovers(metrihost)


def test_a_job_needs_no_scratch_folder(metrihost):
    with written.run(metrihost.folder / "run/rank-0", job__rank=0) as run:
        run.series("faults", written.ramp(1000, 30, step=written.MS))
    done = metrihost("export", "run", "-f", "csv", "-o", "-", env={"TMPDIR": "absent"})
    assert done.stdout.count("faults") == 30001 and not leftovers(metrihost)


@each_format
def test_no_folder_and_no_input_is_destroyed(metrihost, run, format):
    def contents():
        return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}
    before = contents()
    (metrihost.folder / "link").symlink_to(run / "traces.def")
    for output in ["run", "run/traces", "run/traces.otf2", "run/traces/0.evt", "link"]:
        metrihost("export", "run", "-f", format, "-o", output, status=1)
    assert contents() == before


def test_a_file_is_replaced_through_its_link_and_keeps_its_mode(metrihost, run):
    old = metrihost.folder / "old"
    old.write_text("old")
    old.chmod(0o600)
    (metrihost.folder / "out.csv").symlink_to("old")
    metrihost("export", "run", "-o", "out.csv")
    assert len(csv_rows(old)) == 101 and stat.S_IMODE(old.stat().st_mode) == 0o600


@pytest.mark.parametrize("output", ["empty", "empty/", "new/"])
def test_ctf_takes_an_empty_or_new_folder(metrihost, run, output):
    (metrihost.folder / "empty").mkdir(0o700)
    metrihost("export", "run", "-f", "ctf", "-o", output)
    assert (metrihost.folder / output / "metadata").read_text().startswith("/* CTF 1.8")
    assert stat.S_IMODE((metrihost.folder / "empty").stat().st_mode) == 0o700


def test_nothing_binary_goes_to_a_terminal(metrihost, run):
    master, terminal = os.openpty()
    with open(master), open(terminal, "w") as stdout:
        assert "binary" in metrihost("export", "run", "-f", "perfetto", "-o", "-", stdout=stdout,
                                     status=1).stderr


def test_a_fifo_and_standard_output_are_written_in_place(metrihost, run):
    expected = metrihost("export", "run", "-f", "csv", "-o", "-").stdout
    fifo, log = metrihost.folder / "fifo", metrihost.folder / "log"
    os.mkfifo(fifo)
    with metrihost.start("export", "run", "-f", "csv", "-o", "fifo") as process:
        assert fifo.read_text() == expected and process.wait() == 0
    assert fifo.is_fifo()
    log.write_text("before\n")
    with open(log, "a") as stdout:
        metrihost("export", "run", "-f", "csv", "-o", "/dev/stdout", stdout=stdout)
    assert log.read_text() == "before\n" + expected


@each_format
def test_a_cut_off_trace_leaves_nothing(metrihost, format):
    long_run(metrihost, 20000)
    os.truncate(metrihost.folder / "run/traces/0.evt", 300000)
    assert "damaged" in metrihost("export", "run", "-f", format, "-o", "out", status=1).stderr
    assert not leftovers(metrihost)


@each_format
@pytest.mark.parametrize("size", ["4k", "256k"])
def test_a_full_disk_leaves_nothing(metrihost, format, size):
    long_run(metrihost, 20000)
    (metrihost.folder / "disk").mkdir()
    script = f'mount -t tmpfs -o size={size} none disk && "$@"; status=$?; ls -A disk; exit $status'
    done = metrihost("export", "run", "-f", format, "-o", "disk/out", status=1,
                     before=[*OWN_MOUNTS, "sh", "-c", script, "sh"])
    assert "cannot write disk/out: No space left" in done.stderr and done.stdout == ""


@each_format
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_nothing(metrihost, format, number):
    long_run(metrihost, 1000000)
    with metrihost.start("export", "run", "-f", format, "-o", "out",
                         preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        while process.poll() is None and not any(
                path.is_file() for path in metrihost.folder.glob(
                    ".metrihost-*" + ("/*/location-0" if format == "ctf" else ""))):
            time.sleep(0.001)
        process.send_signal(number)
        assert process.wait() == -number
    assert not leftovers(metrihost)


@each_format
def test_more_locations_than_descriptors(metrihost, format):
    with written.run(metrihost.folder / "run") as run:
        for tid in range(100):
            run.thread(1000 + tid).series("cycles", [(0, tid)])
    metrihost("export", "run", "-f", format, "-o", "out",
              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert leftovers(metrihost) == {"out"}


def test_the_program_links_no_exporters_library():
    libraries = subprocess.check_output(["ldd", BUILD / "tree/bin/metrihost"], text=True)
    assert "libc.so" in libraries and "babeltrace" not in libraries and "protobuf" not in libraries


def test_an_absent_library_drops_only_its_feature(metrihost, run):
    bare = Metrihost(metrihost.folder / "bare", metrihost.folder)
    shutil.copytree(metrihost.prefix / "bin", bare.prefix / "bin")
    assert "libbabeltrace2-dev" in bare("export", "run", "-o", "out.ctf", status=1).stderr
    assert "libprotobuf-c-dev" in bare("export", "run", "-o", "out.pftrace", status=1).stderr
    assert "libjs-dygraphs" in bare("report", "run", "--html", "out.html", status=1).stderr
    bare("export", "run", "-o", "out.csv")
    assert leftovers(metrihost) == {"bare", "out.csv"}
