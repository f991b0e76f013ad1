"""What a day of 4,096 busy ranks on 32 nodes asks of the file system that holds the job's folder.

strace watches one default rank and its node's recorder. The rank idles until it is AGE seconds old,
and then computes; the rates of that last stretch are scaled to the day. They only fall with age:
set METRIHOST_BENCH_AGE=605 for the figures of docs/clusters.md.
"""
import collections
import os
import re
import subprocess
import time

import machines
from harness import BUILD, Metrihost
from timing import METRIHOST, peer, row

AGE = int(os.environ.get("METRIHOST_BENCH_AGE", 100))
BUSY_SECONDS = 20
DAY = 24 * 3600
PARTS = {"rank": 4096, "node": 32}
# By this same method.
RELEASE_0_2_0 = {"writes": 16445, "bytes": 8.49e12, "made": 37152, "left": 28896,
                 "operations": 296896, "merged": 16384}

Call = collections.namedtuple("Call", "time name arguments result")


def calls_in(log, job):
    """OTF2 is given the run's folder as a descriptor."""
    lines = (re.fullmatch(r"([\d.]+) (\w+)\((.*)\) += (-?\d+).*", line)
             for line in log.read_text().splitlines())
    return [Call(float(line[1]), line[2], line[3], int(line[4])) for line in lines
            if line and line[2] != "execve"
            and re.search(rf'{re.escape(str(job))}\b|"/proc/self/fd/\d+/', line[3])]


def makes_inode(call):
    """The one file that is opened for appending is the whole job's."""
    is_new_file = "O_CREAT" in call.arguments and "O_APPEND" not in call.arguments
    return call.result >= 0 and (is_new_file or call.name.startswith(("mkdir", "mknod")))


def inodes(folder):
    return {path.stat().st_ino for path in [folder, *folder.rglob("*")]}


def figures_of(calls, folder, start, end):
    """The archive and the scratch file are taken to grow in step with the journal."""
    writes = [call for call in calls if "write" in call.name]
    journal = [call for call in writes if "/journal>" in call.arguments]
    late = [call for call in journal if start < call.time < end]
    seconds = late[-1].time - late[0].time
    events = [call for call in writes if re.search(r"/journal>|\.evt>|spool-", call.arguments)]
    growth = sum(call.result for call in events) / sum(call.result for call in journal)
    return {"writes": (len(late) - 1) / seconds,
            "bytes": sum(call.result for call in late[1:]) / seconds * growth * DAY,
            "made": sum(map(makes_inode, calls)),
            "left": len(inodes(folder)),
            "operations": len(calls) - len(writes)}


def watch_job(program, folder):
    """The figures of a rank and of a node."""
    metrihost = Metrihost(BUILD, folder)
    job = folder / "job"
    job.mkdir()
    start = time.time() + AGE
    subprocess.run(
        [*machines.server(metrihost).before, "strace", "-ff", "-ttt", "-y", "-s0", "--seccomp-bpf",
         "-e", "trace=%file,write,pwrite64,fsync,flock,getdents64", "-o", folder / "calls",
         program, "run", "-q", "-o", job, "--", metrihost.target("burden"), f"sleep={AGE * 1000}",
         f"spin={BUSY_SECONDS * 1000}"],
        check=True, env={**os.environ, "METRIHOST_RANK": "1", "METRIHOST_RANKS_ON_NODE": "1",
                         "METRIHOST_RANKS": str(PARTS["rank"])})
    calls = {part: [] for part in PARTS}
    for log in folder.glob("calls.*"):
        found = calls_in(log, job)
        is_node = any(f"<{job}/node-" in call.arguments for call in found)
        calls["node" if is_node else "rank"] += found
    return {part: figures_of(sorted(calls[part]), next(job.glob(f"{part}-*")), start,
                             start + BUSY_SECONDS + 0.9) for part in PARTS}


def whole_job(parts):
    return {key: sum(count * parts[part][key] for part, count in PARTS.items())
            for key in parts["rank"]}


def main(folder):
    if not peer("strace"):
        return
    job = whole_job(watch_job(METRIHOST, folder))
    subprocess.run([METRIHOST, "merge", "--partial", folder / "job/rank-1", "-o", "merged"],
                   cwd=folder, check=True, stderr=subprocess.DEVNULL)
    job["merged"] = PARTS["rank"] * (len(inodes(folder / "merged/traces")) - 1)

    for key, work, unit, scale in (("writes", f"Writes, at an age of {AGE} s", "1000/s", 1e3),
                                   ("bytes", "Bytes written in a day", "GB", 1e9),
                                   ("made", "Inodes made", "1000", 1e3),
                                   ("operations", "Metadata operations", "1000", 1e3),
                                   ("left", "Inodes of the job's folder", "1000", 1e3),
                                   ("merged", "Inodes of its merged archive", "1000", 1e3)):
        theirs = RELEASE_0_2_0[key] / scale
        row(work, unit, {"metrihost": job[key] / scale, "0.2.0": theirs},
            theirs / 2 if key in ("writes", "bytes", "left") else None, "half of 0.2.0")
