"""A job that fills the machine: the share of time in which any rank is kept from running."""
import collections
import itertools
import os
import statistics
import subprocess

from timing import EVENTS, METRIHOST, MS, PERF_RECORD, US, peer, program, row

CPUS = sorted(os.sched_getaffinity(0))
SECONDS = 2
# The ends of a run are start-up; a gap over a millisecond is another program's turn.
EDGE_NS, LONGEST_GAP_NS = 200 * MS, MS

Loss = collections.namedtuple("Loss", "one_rank lockstep")


def covered(spans):
    """The length of their union."""
    total = reach = 0
    for begin, end in sorted(spans):
        total += max(end - max(begin, reach), 0)
        reach = max(reach, end)
    return total


def loss_of(outputs):
    ranks = [[tuple(map(int, line.split())) for line in text.splitlines() if line[0].isdigit()]
             for text in outputs]
    begin = max(life[0] for life, *_ in ranks) + EDGE_NS
    end = min(life[1] for life, *_ in ranks) - EDGE_NS
    gaps = [[(a, b) for a, b in rank[1:] if begin <= a and b <= end and b - a <= LONGEST_GAP_NS]
            for rank in ranks]
    percent = 100 / (end - begin)
    return Loss(one_rank=statistics.mean(map(covered, gaps)) * percent,
                lockstep=covered(itertools.chain(*gaps)) * percent)


class Tool:
    """Wraps each rank, which is bound to its CPU as by mpirun."""

    def __init__(self, *words, is_job=False):
        self.words, self.is_job = words, is_job

    def start(self, rank, output, seconds):
        launcher = {"OMPI_COMM_WORLD_RANK": rank, "OMPI_COMM_WORLD_LOCAL_RANK": rank,
                    "OMPI_COMM_WORLD_SIZE": len(CPUS), "OMPI_COMM_WORLD_LOCAL_SIZE": len(CPUS)}
        own_output = output if self.is_job else f"{output}-{rank}"
        words = ["taskset", "-c", CPUS[rank],
                 *(own_output if word == "OUTPUT" else word for word in self.words),
                 program("rank"), CPUS[rank], seconds]
        with open(f"{output}-{rank}.gaps", "w") as gaps:
            return subprocess.Popen(
                list(map(str, words)), stdout=gaps, stderr=subprocess.DEVNULL,
                env=os.environ | {name: str(value) for name, value in launcher.items()})

    def loss(self, output, seconds=SECONDS):
        ranks = [self.start(rank, output, seconds) for rank in range(len(CPUS))]
        assert not any([rank.wait() for rank in ranks]), f"{self.words} failed"
        return loss_of(output.with_name(f"{output.name}-{rank}.gaps").read_text()
                       for rank in range(len(CPUS)))


def ours(*options):
    return Tool(METRIHOST, "run", *options, "-o", "OUTPUT", "--", is_job=True)


def perf_record(*options):
    return Tool(*PERF_RECORD, *options, "-o", "OUTPUT", "--")


def counting(period):
    return {"metrihost": ours("-e", EVENTS, "-i", f"{period}ns"),
            "perf record": perf_record("-e", f"{{cpu-clock,{EVENTS}}}:S", "-c", period),
            "floor": Tool(program("floor"), period)}


def compare(folder, tools, rounds):
    """By tool, the median of what it adds to the bare machine's loss in the same round."""
    folder.mkdir()
    outputs = (folder / str(number) for number in itertools.count())
    added = collections.defaultdict(list)
    for _ in range(rounds):
        bare = Tool().loss(next(outputs))
        for name, tool in tools.items():
            added[name].append([a - b for a, b in zip(tool.loss(next(outputs)), bare)])
    return {name: Loss(*map(statistics.median, zip(*losses))) for name, losses in added.items()}


def show(work, losses, limit, why):
    row(f"Loss of one rank, {work}", "%", {name: loss.one_rank for name, loss in losses.items()})
    row(f"Lock-step loss, {work}", "%", {name: loss.lockstep for name, loss in losses.items()},
        limit, why)


def show_growth(interval, losses):
    row(f"Lock-step loss of {len(CPUS)} ranks over the loss of one, at {interval}", "x",
        {name: loss.lockstep / loss.one_rank for name, loss in losses.items()},
        1.25, "under a quarter more")


def main(folder):
    if not peer("perf"):
        return
    # At 10 ms a tool adds a tenth of what a virtual machine loses anyway, so it takes more rounds.
    at_10_ms = compare(folder / "10ms", {**counting(10 * MS), "no stacks": ours("--no-stacks")},
                       rounds=61)
    no_stacks = at_10_ms.pop("no stacks")
    perf = at_10_ms["perf record"].lockstep
    show("four events at 10 ms", at_10_ms, perf / 2, "half of perf record")
    show_growth("10 ms", at_10_ms)
    show("default metrics, --no-stacks", {"metrihost": no_stacks}, perf, "perf record at 10 ms")

    stacks = compare(folder / "stacks", rounds=31, tools={
        "metrihost": ours(),
        "perf record": perf_record("-e", "cpu-clock", "--call-graph", "dwarf", "-c", 10 * MS)})
    show("the default run", stacks, 1.25 * stacks["perf record"].lockstep,
         "1.25 x perf record --call-graph dwarf")

    for name, period, factor in ("1 ms", MS, 1), ("100 us", 100 * US, 1.1):
        losses = compare(folder / str(period), counting(period), rounds=11)
        show(f"four events at {name}", losses, factor * losses["perf record"].lockstep,
             f"{factor} x perf record")
        show_growth(name, losses)
