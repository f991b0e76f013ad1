/* Facts about the conditions under which a run took place. docs/format.md has their meanings. */
#pragma once

/* These are over FACT_WATCHED_NS, and include what the target and the recorder did. */
#define FACT_WATCHED_NS "machine.watched_ns"
#define FACT_BUSY_NS "machine.busy_ns"
#define FACT_ALLOWED_BUSY_NS "machine.allowed_busy_ns"
#define FACT_BUSY_MS_BY_CPU "machine.busy_ms_by_cpu"
#define FACT_STEAL_NS "machine.steal_ns"
#define FACT_IO_WAIT_NS "machine.io_wait_ns"
#define FACT_SWAP_IN_BYTES "machine.swap_in_bytes"
#define FACT_THROTTLED_NS "cgroup.throttled_ns"

#define FACT_CPU_QUOTA_MILLI "cgroup.cpu_quota_milli"
#define FACT_MEMORY_LIMIT_BYTES "cgroup.memory_limit_bytes"

#define FACT_MEMORY_BYTES "machine.memory_bytes"
#define FACT_CORES "machine.cores"
#define FACT_PACKAGES "machine.packages"
#define FACT_NUMA_NODES "machine.numa_nodes"
#define FACT_CORE_CPUS "machine.core_cpus"
#define FACT_NUMA_CPUS "machine.numa_cpus"

#define FACT_ALLOWED_CPUS "allowed_cpus"
#define FACT_ALLOWED_CPU_COUNT "allowed_cpu_count"
#define FACT_TARGET_CGROUP "target_cgroup"
#define FACT_SNAPSHOT "snapshot"

/* The proc plugin states this one. */
#define FACT_QUEUE_SEEN_CPU_NS "proc.queue_seen_cpu_ns"

#define FACT_PREFIX_ENVIRONMENT "environment." /* a variable's name follows */
#define FACT_PREFIX_ABSENT "absent."           /* a default token follows; the value says why */
#define FACT_ABSENT_ENERGY FACT_PREFIX_ABSENT "energy"
#define FACT_ABSENT_STACKS FACT_PREFIX_ABSENT "stacks"
