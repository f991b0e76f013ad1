"""A job's folder and its merged archive are one job, and merging drops nothing."""
import shutil

import otf2
import pytest
from otf2.enums import Base, InterruptGeneratorMode, ParameterType, Type

from harness import ABANDONS_MEMORY
from written_traces import MS, S, START, WALL, archive, ramp

HOSTS = ["beta", "alpha", "beta"]


def write_job(folder, add=lambda rank, thread: None):
    """Hosts are not in the order of their ranks, and each has another clock."""
    starts = {"alpha": 7 * START, "beta": START}
    for host, start in starts.items():
        with archive(folder / f"node-{host}", start=start - S, wall=WALL - S) as written:
            written.run(4, host, job__part="node").energy(ramp(10**6, 4, step=S))
    for rank, host in enumerate(HOSTS):
        with archive(folder / f"rank-{rank}", start=starts[host]) as written:
            run = written.run(2, host, job__part="rank", job__rank=rank, job__ranks=len(HOSTS))
            run.series("work", ramp(100 * (rank + 1), 2, step=500 * MS))
            thread = run.thread(50)
            thread.calls((f"own{rank}", 0, S, ("shared", MS, 2 * MS)))
            add(rank, thread)


def everything_of(metrihost):
    report = {**metrihost.report("job"), "creator": None}
    for key in ("started", "ended", "job.clock_offset_ns"):  # as stored, on the archive's clock
        report["facts"].pop(key, None)
    return [report, metrihost("report", "job").stdout,
            *(metrihost("export", "job", "-f", format, "-o", "-", "--derive", "half=work/2").stdout
              for format in ("csv", "json", "paje"))]


def test_folder_and_merged_archive_give_the_same(metrihost):
    write_job(metrihost.folder / "job")
    of_folder = everything_of(metrihost)
    assert all(name in text for name in ("own2", "shared", "work") for text in of_folder[1:])
    metrihost("merge", "job", "-o", "merged")
    shutil.rmtree(metrihost.folder / "job")
    (metrihost.folder / "merged").rename(metrihost.folder / "job")
    assert everything_of(metrihost) == of_folder


def test_stack_samples_are_carried_over(metrihost):
    def add_sample(rank, thread):
        definitions = thread.archive.definitions
        context = None
        for line, name in enumerate(["main", f"work{rank}"], 10 * rank):
            context = definitions.calling_context(
                definitions.region(name, paradigm=otf2.Paradigm.SAMPLING),
                definitions.source_code_location("app.c", line), context)
        timer = definitions.interrupt_generator(
            f"timer{rank}", InterruptGeneratorMode.TIME, Base.DECIMAL, -3, rank + 1)
        thread.archive.records[thread.location].append(
            otf2.events.CallingContextSample(thread.archive.start + S, context, 2, timer))

    write_job(metrihost.folder / "job", add_sample)
    metrihost("merge", "job", "-o", "merged")
    with otf2.reader.open(str(metrihost.folder / "merged/traces.otf2")) as trace:
        samples = {
            location.group.creating_location_group.name: (
                event.calling_context.region.name, event.calling_context.parent.region.name,
                event.calling_context.source_code_location.line_number,
                event.interrupt_generator.period)
            for location, event in trace.events
            if isinstance(event, otf2.events.CallingContextSample)}
    assert samples == {f"rank {n}": (f"work{n}", "main", 10 * n + 1, n + 1) for n in range(3)}


@pytest.mark.parametrize("kind, define", [
    ("Parameter", lambda defined: defined.parameter("size", ParameterType.UINT64)),
    ("CartDimension", lambda defined: defined.cart_dimension("x", 4)),
    ("Attribute", lambda defined: defined.attribute("peer", type=Type.LOCATION))])
def test_what_cannot_be_carried_over_is_named(metrihost, kind, define):
    write_job(metrihost.folder / "job",
              lambda rank, thread: rank == 2 and define(thread.archive.definitions))
    printed = metrihost("merge", "job", "-o", "out", status=1, env=ABANDONS_MEMORY).stderr
    assert "rank-2" in printed and f"cannot carry over: {kind}" in " ".join(printed.split())
    assert not list(metrihost.folder.glob("*out*"))
    assert metrihost.report("job")["complete"]
