/* Every check, in the order in which they are made. */
#include "selftest/checks.h"
#include "helpers/workload/protocol.h"

#define DISTRUST_PMU                                                                               \
    "Do not rely on this count here. Stop other profilers and try again; in a virtual machine, "   \
    "the hypervisor may be at fault. "
#define DISTRUST_PROC                                                                              \
    "The kernel's own count is off, as in sandboxes that imitate Linux. Try outside any "          \
    "container, and without LD_PRELOAD."

#define COUNT(...) (&(const struct known_count){__VA_ARGS__})
/* The faults of a start vary by a few with the layout of the address space. */
#define OF_FAULTS .work = WORK_FAULTS, .base = 1, .more = 5000, .per_amount = 1, .tolerance = 0.005
#define OF_BLOCKS .work = WORK_COPY, .base = 1, .more = 1000

const struct selftest_check selftest_checks[] = {
    {.name = "instructions",
     .description = "instructions of a counted loop",
     .unit = "",
     .count =
         COUNT("-e perf:instructions:u", .loop_ms = EXACT_LOOP_MS, .per_amount = LOOP_INSTRUCTIONS),
     .remedy = DISTRUST_PMU "`perf stat -e instructions:u` gives a second opinion."},
    {.name = "branches",
     .description = "branches of that loop",
     .unit = "",
     .count = COUNT("-e perf:branches:u", .loop_ms = EXACT_LOOP_MS, .per_amount = LOOP_BRANCHES),
     .remedy = DISTRUST_PMU "On Arm, `branches` needs a kernel that maps it to BR_RETIRED, as "
                            "6.12 does."},
    {.name = "flops",
     .description = "its additions, by the set `flops`",
     .unit = "",
     .count = COUNT("--set flops", .metric = "fp-operations", .loop_ms = MULTIPLEXED_LOOP_MS,
                    .per_amount = LOOP_FLOPS),
     .remedy = "Do not rely on the set `flops` on this CPU. If `instructions` passes, the set has "
               "the wrong events for it.",
     .is_noisy = true},
    {.name = "multiplexing",
     .description = "scaled counts against an exact one",
     .unit = "",
     .measure = measure_multiplexing,
     .remedy = "Do not rely on counts that are marked as multiplexed. Record fewer events in each "
               "run, so that all fit the counters.",
     .is_noisy = true},
    {.name = "faults",
     .description = "page faults, from rusage",
     .unit = "",
     .count = COUNT("-e proc:page-faults", OF_FAULTS),
     .remedy = DISTRUST_PROC,
     .is_noisy = true},
    {.name = "perf-faults",
     .description = "page faults, from perf_event",
     .unit = "",
     .count = COUNT("-e perf:page-faults:u", OF_FAULTS),
     .remedy = "Do not rely on perf_event's counts here. For faults, use `-e proc:page-faults`.",
     .is_noisy = true},
    {.name = "bytes-read",
     .description = "bytes that were read",
     .unit = "B",
     .count = COUNT("-e proc:io-read", OF_BLOCKS, .per_amount = COPY_BLOCK_BYTES),
     .remedy = DISTRUST_PROC},
    {.name = "bytes-written",
     .description = "bytes that were written",
     .unit = "B",
     .count = COUNT("-e proc:io-write", OF_BLOCKS, .per_amount = 2 * COPY_BLOCK_BYTES),
     .remedy = DISTRUST_PROC},
    {.name = "memory",
     .description = "the peak of resident memory",
     .unit = "B",
     /*
      * The base is above what the recorder's fork had before its exec. The tolerance is wide, as
      * the kernel adds resident pages up in batches for each CPU.
      */
     .count = COUNT("-e proc:peak-rss", .work = WORK_MEMORY, .base = 16 << 20, .more = 64 << 20,
                    .per_amount = 1, .tolerance = 0.1),
     .remedy = "Pages may have been swapped out at once; try again with 100 MiB free. If that is "
               "not it, do not rely on `peak-rss` here.",
     .is_noisy = true},
    {.name = "thread-time",
     .description = "threads' CPU time against getrusage",
     .unit = "s",
     .measure = measure_thread_time,
     .remedy = "Do not rely on the times of --per-thread here. Interrupts count in task-clock, and "
               "may not in rusage; try again when the network and the disks are idle.",
     .is_noisy = true},
    {.name = "thread-faults",
     .description = "threads' faults against getrusage",
     .unit = "",
     .measure = measure_thread_faults,
     .remedy = "Do not rely on the counts of single threads here; use the run's totals.",
     .is_noisy = true},
    {.name = "stacks",
     .description = "sampled stacks that are whole",
     .unit = "%",
     .measure = measure_stacks,
     .remedy = "Do not rely on callers and inclusive times here. Unwinding needs .eh_frame, so "
               "build without -fno-asynchronous-unwind-tables.",
     .is_noisy = true},
    {.name = "energy-rise",
     .description = "packages' power, loaded against idle",
     .unit = "W",
     .measure = measure_energy_rise,
     .remedy = "Do not rely on RAPL here: it does not follow the load. A hypervisor may imitate "
               "it, or the CPUs may never idle, as with idle=poll. Use a meter (--meter).",
     .is_noisy = true},
    {.name = "energy-routes",
     .description = "powercap against perf's power PMU",
     .unit = "W",
     .measure = measure_energy_routes,
     .remedy = "The kernel's two drivers disagree about one counter, so one has a wrong unit or "
               "misses a die. Try a newer kernel, and hold both against a meter (--meter).",
     .is_noisy = true},
    {.name = "gpu-energy",
     .description = "a GPU's counter against its power",
     .unit = "J",
     .measure = measure_gpu_energy,
     .remedy = "Try again while the GPUs are idle. If it fails again, the driver's counter and its "
               "power disagree: update it, or hold both against a meter (--meter).",
     .is_noisy = true},
    {.name = "cost",
     .description = "share of a core that sampling takes",
     .unit = "%",
     .measure = measure_cost,
     .remedy = "Sampling is slow here, though its figures are right. Sample less often, as with "
               "`-i 100ms`, or name only the metrics that you need with -e.",
     .is_noisy = true},
    {0},
};
