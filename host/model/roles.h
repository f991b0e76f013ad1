/*
 * Facts that say which metric of a run has which meaning. The value of each is a metric's name, so
 * that an analysis need know no name.
 */
#pragma once

#define ROLE_CPU_TIME "role.cpu_time"
#define ROLE_USER_TIME "role.user_time"
#define ROLE_SYSTEM_TIME "role.system_time"
#define ROLE_QUEUE_TIME "role.queue_time"
#define ROLE_FAULTS "role.faults"
#define ROLE_MAJOR_FAULTS "role.major_faults"
#define ROLE_SWITCHES "role.switches"
#define ROLE_IO_READ "role.io_read"
#define ROLE_IO_WRITE "role.io_write"
#define ROLE_DISK_READ "role.disk_read"
#define ROLE_DISK_WRITE "role.disk_write"
#define ROLE_NET_RECEIVE "role.net_receive"
#define ROLE_NET_SEND "role.net_send"
#define ROLE_THREADS "role.threads"
#define ROLE_RSS "role.rss"
#define ROLE_PEAK_RSS "role.peak_rss"
#define ROLE_MEMORY "role.memory" /* with shared pages counted once */
#define ROLE_PEAK_MEMORY "role.peak_memory"
/* Cycles in which a core waits: for data, for stores to drain, or perhaps for either. */
#define ROLE_MEMORY_STALLS "role.memory_stalls"
#define ROLE_STORE_STALLS "role.store_stalls"
#define ROLE_UNCLEAR_STALLS "role.unclear_stalls"
/* The cycles that those are a part of. As no role, it keeps its row in the brief summary. */
#define FACT_STALLS_AMONG "stalls.among"

/* The number of a CPU follows: its busy time. */
#define FACT_PREFIX_ROLE_CPU "role.cpu."
