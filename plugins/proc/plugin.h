/* The parts of the proc plugin. */
#pragma once

#include <sys/queue.h>
#include <sys/resource.h>
#include <time.h>

#include "../counting/counting.h"

/* What the kernel accounts for, in one layout, whichever file or call it came from. */

/* Times are nanoseconds and sizes bytes. */
enum usage_field {
    CPU_TIME,
    USER_TIME,
    SYSTEM_TIME,
    FAULTS,
    MINOR_FAULTS,
    MAJOR_FAULTS,
    SWITCHES,
    VOLUNTARY_SWITCHES,
    INVOLUNTARY_SWITCHES,
    DISK_READ,
    DISK_WRITTEN,
    BYTES_READ,
    BYTES_WRITTEN,
    READ_CALLS,
    WRITE_CALLS,
    QUEUE_TIME,
    THROTTLED_TIME,
    NET_RECEIVED,
    NET_SENT,
    TIME_OF_A_CPU, /* has a value for each CPU, and none in `struct usage` */
    /* Those above are running counts, and those below are levels. */
    RESIDENT,
    PEAK_RESIDENT,
    THREADS,
    PROCESSES,
    FOOTPRINT,
    PEAK_FOOTPRINT,
    CHARGED,
    QUANTITY_COUNT,
    FIRST_LEVEL = RESIDENT,
};

typedef uint32_t quantity_set;

#define ONLY(quantity) ((quantity_set)1 << (quantity))
#define SPAN(first, last) (ONLY((last) + 1) - ONLY(first))

enum {
    /* What the kernel keeps for a process, and adds to that of the parent that waits for it. */
    ALL_COUNTS = SPAN(CPU_TIME, WRITE_CALLS),
    ALL_LEVELS = SPAN(RESIDENT, PROCESSES),
    SWITCH_COUNTS = SPAN(SWITCHES, INVOLUNTARY_SWITCHES),
    IO_COUNTS = SPAN(DISK_READ, WRITE_CALLS),
    RUSAGE_COUNTS = SPAN(CPU_TIME, DISK_WRITTEN),
    FOOTPRINT_LEVELS = SPAN(FOOTPRINT, PEAK_FOOTPRINT),
    MEMORY_LEVELS = SPAN(RESIDENT, PEAK_RESIDENT) | FOOTPRINT_LEVELS,
    PEAK_LEVELS = ONLY(PEAK_RESIDENT) | ONLY(PEAK_FOOTPRINT),
    NET_COUNTS = SPAN(NET_RECEIVED, NET_SENT),
    TREE_QUANTITIES = ALL_COUNTS | ALL_LEVELS | ONLY(QUEUE_TIME) | FOOTPRINT_LEVELS,
};

enum { KIB = 1024, RUSAGE_BLOCK = 512 };

struct usage {
    quantity_set known;
    uint64_t of[QUANTITY_COUNT];
};

void usage_set(struct usage *usage, enum usage_field quantity, uint64_t value);
void usage_add(struct usage *usage, enum usage_field quantity, uint64_t value);
void usage_raise(struct usage *usage, enum usage_field quantity, uint64_t value);
void usage_add_counts(struct usage *sum, const struct usage *part);
/* Never below 0. */
uint64_t usage_growth(const struct usage *now, const struct usage *first,
                      enum usage_field quantity);

/* Turns counts since boot into counts that start from 0 and never fall. Zeroed, it is new. */
struct baseline {
    struct usage first, total;
};

/* With the levels of `now`, and the greatest footprint so far as the peak. */
struct usage baseline_apply(struct baseline *baseline, const struct usage *now);

/*
 * /proc rounds each live process's user and system time down to 10 ms. This scales both up to the
 * CPU time, as the kernel itself gets them from its counts of ticks.
 */
void usage_scale_times(struct usage *usage);

void usage_add_rusage(struct usage *usage, const struct rusage *rusage);
/* These take the text of /proc/PID/io or /proc/PID/status, and set what it holds. */
void usage_parse_io(struct usage *usage, const char *io);
bool usage_parse_memory(struct usage *usage, const char *status);

/* For the clock ticks in which /proc gives times. */
uint64_t usage_ticks_to_ns(uint64_t ticks);

/* The names that the plugin answers to. */
enum entry_kind {
    ENTRY_COMMON,
    ENTRY_ALIAS,
    ENTRY_EACH_CPU, /* stands for "cpu0/time" and so on */
    ENTRY_RUSAGE,   /* a field of struct rusage, as in SCOREP_METRIC_RUSAGE */
};

struct entry {
    const char *name;
    enum usage_field quantity;
    enum entry_kind kind;
    unsigned divisor; /* 0 for none */
};

/* It ends in an entry without a name. */
extern const struct entry catalog[];

#define CPU_NAME_FORMAT "cpu%d/time"

const struct entry *catalog_find(const char *name);
/* The CPU in a name of CPU_NAME_FORMAT, or -1. */
int catalog_cpu_of(const char *name);
/* Whether it is a field of struct rusage that Linux leaves at 0. */
bool catalog_is_unkept(const char *name);
struct metrihost_metric catalog_describe(const struct entry *entry);

/* Files of /proc that are read again and again. They stay open while descriptors are plentiful. */

/* Zeroed, it is closed. */
struct procfile {
    bool open;
    int fd;
};

/* Until this is called, no file stays open. */
void procfile_allow_keeping(void);
void procfile_cleanup(void);

/* The whole text, valid until the next read; or NULL, with errno set. `file` may be NULL. */
const char *procfile_read(struct procfile *file, const char *path_format, ...)
    __attribute__((format(printf, 2, 3)));
/* Calls `visit` for each entry of a folder whose name is a number. */
void procfile_list(struct procfile *folder, void (*visit)(pid_t id, void *context), void *context,
                   const char *path_format, ...) __attribute__((format(printf, 4, 5)));
void procfile_close(struct procfile *file);

/* The number after `key`, which begins a line. */
bool procfile_find(const char *text, const char *key, uint64_t *value);
/* Reads up to `count` numbers between blanks, without their signs. Returns how many there were. */
int procfile_numbers(const char *text, uint64_t *numbers, int count);

/* The calling process and the children that it has waited for: the plain Score-P contract. */
enum { SELF_QUANTITIES = (ALL_COUNTS | ALL_LEVELS) & ~ONLY(PROCESSES) };

/* Counts since the process began. Keeps no descriptor: the program may close it, or fork. */
struct usage self_read(quantity_set wanted);

/* The whole machine, for -a. */
enum {
    MACHINE_QUANTITIES = SPAN(CPU_TIME, SWITCHES) | ONLY(DISK_READ) | ONLY(DISK_WRITTEN) |
                         ONLY(RESIDENT) | FOOTPRINT_LEVELS | ONLY(TIME_OF_A_CPU),
};

/* Counts start from 0 at the first reading, and never fall. */
struct usage machine_read(quantity_set wanted);
/* As of the latest machine_read. False for a CPU that was not online at it, or at the first. */
bool machine_time_of_cpu(int cpu, uint64_t *busy_ns);
void machine_close(void);

/* The machine's network, whatever the target is. Sets NET_COUNTS, as machine_read counts. */
void network_read(struct usage *usage);
void network_close(void);

/* A cgroup, by the counters of its controllers. */
enum {
    CGROUP_QUANTITIES = SPAN(CPU_TIME, MAJOR_FAULTS) | SPAN(DISK_READ, DISK_WRITTEN) |
                        ONLY(THROTTLED_TIME) | ONLY(RESIDENT) | ONLY(THREADS) | FOOTPRINT_LEVELS |
                        ONLY(CHARGED),
};

/* What the controllers that are enabled for the target tell. */
quantity_set cgroup_quantities(const struct metrihost_target *target);
/* Counts as machine_read does. */
struct usage cgroup_read(const struct metrihost_target *target, quantity_set wanted);
/* Whether a file could not be read the last time, as when the cgroup has been removed. */
bool cgroup_is_gone(void);
void cgroup_close(void);

/* One process, read from outside. None of the files used takes its mmap lock. */

/* The first two fields of schedstat. They leave /proc with their thread, and no parent gets them.
 */
struct schedule_times {
    uint64_t ran_ns, queued_ns;
};

struct proc_thread {
    pid_t tid;
    struct schedule_times times;
    uint64_t voluntary, involuntary; /* switches, when last read */
    struct procfile status, schedstat, children;
};

struct proc_process {
    pid_t pid, parent;
    uint64_t start_time; /* tells it from a later process with the same id; 0 until read */
    bool before_exec;
    uint64_t live_threads;
    /* Its threads' counts, and its levels. I/O is absent: the kernel adds the children's to it. */
    struct usage own;
    /* With the children that it has waited for, as far as /proc tells. */
    struct usage whole;
    quantity_set refused;        /* what we may not read */
    struct schedule_times times; /* of its threads, each up to its last reading */
    uint64_t anonymous;          /* the part of own.of[RESIDENT] that no file backs */
    pid_t memory_tid;            /* the live thread that told its memory */

    clockid_t cpu_clock;
    uint64_t clock_ns; /* as read before all else */
    struct procfile stat, io, tasks;
    struct proc_thread *threads; /* by rising id */
    size_t thread_count;
};

enum process_state {
    PROCESS_READ,
    PROCESS_GONE,
    PROCESS_UNREADABLE, /* it may be there; the figures are those of the reading before */
};

void process_init(struct proc_process *process, pid_t pid);
void process_release(struct proc_process *process);

/* Whether the kernel keeps schedstat, which needs CONFIG_SCHED_INFO. */
bool process_has_schedstat(void);
/* Whether it has run since process_read. A tenth of the cost, but it can lag by a kernel's tick. */
bool process_has_run(const struct proc_process *process);
/* `new_tasks` is false if no thread can have started since the reading before. */
enum process_state process_read(struct proc_process *process, quantity_set wanted, bool new_tasks);
/* For a process that has exited: `rusage` has all that it and its waited-for children used. */
void process_settle(struct proc_process *process, quantity_set wanted, const struct rusage *rusage);

/* Needs a kernel with CONFIG_PROC_CHILDREN. */
void process_list_children(struct proc_process *process, void (*visit)(pid_t child, void *context),
                           void *context);

/* A process as smaps_rollup last showed it, or as it is taken to have started. */
struct sharing {
    bool is_known;
    bool before_exec;
    uint64_t pss, anonymous, mapped;
    uint64_t faults;
};

struct tree_member {
    struct proc_process process;
    struct sharing sharing, next_sharing;
    bool adrift;       /* its parent is outside the tree */
    bool owes_listing; /* tasks may have started since it was last read */
    uint64_t read_at;
    TAILQ_ENTRY(tree_member) link;
};

TAILQ_HEAD(tree_members, tree_member); /* ancestors first */

/* The memory of a tree, with each page counted once. Zeroed, it is new. */
struct footprint {
    uint64_t started_at, swept_at;
    uint64_t largest_mapped; /* of any one process, at the latest sweep */
    double known_share;      /* of its growth before that sweep, what others had mapped already */
    uint64_t most_discount;  /* the most that a process's pss was ever below its rss */
    uint64_t departed;       /* what those that ended since the sweep may have left to the others */
    uint64_t peak, sure_peak;
};

/* Sets FOOTPRINT_LEVELS in `usage`, which has the latest reading of `members`. */
void footprint_read(struct footprint *footprint, struct tree_members *members, struct usage *usage);
void footprint_note_departure(struct footprint *footprint, const struct tree_member *member);
/* Whether the peak came and went between sweeps, while much memory may have been shared. */
bool footprint_is_unsure(const struct footprint *footprint);

/* Processes and their descendants, as one set of counts that never fall and count nothing twice. */
struct tree;

/* Why a figure may be too low. */
enum tree_gap {
    GAP_UNWAITED,    /* a process ended, and none in the tree took over its counts */
    GAP_UNREADABLE,  /* its files were closed to us */
    GAP_ENDED_TASKS, /* no rusage came to tell the switches of tasks that have ended */
    GAP_SHORT_TASKS, /* threads that no reading saw to their end did much of the work */
    GAP_COUNT,
};

struct tree_doubts {
    quantity_set gaps[GAP_COUNT];
    bool switches_come_late; /* many were known only from the rusage, so their timeline jumps */
    bool peak_is_bound;      /* the peak may be that of our own fork, before its exec */
    bool footprint_is_unsure;
    uint64_t seen_cpu_ns; /* the CPU time that QUEUE_TIME goes with */
};

/* For a COMMAND or PROCESS, which must outlive the tree. NULL when out of memory. */
struct tree *tree_new(const struct metrihost_target *target, quantity_set wanted);
void tree_free(struct tree *tree);

/* Counts start from 0 at the first reading. */
struct usage tree_read(struct tree *tree, enum metrihost_reading reading);
/* Adds FOOTPRINT_LEVELS to that reading. Apart, as it keeps its cost in bounds by itself. */
void tree_read_footprint(struct tree *tree, struct usage *usage);
/* What an inherited perf_event counter has seen of the command's CPU time. False without one. */
bool tree_read_clock(const struct tree *tree, uint64_t *clock_ns);
/* True if processes whose switches only the rusage will tell did much of the work so far. */
bool tree_lacks_switches(const struct tree *tree);
/* The command has exited; the next reading is the last. */
void tree_root_ended(struct tree *tree, const struct rusage *rusage);
/* After the last reading. */
struct tree_doubts tree_doubts(const struct tree *tree);

/*
 * Keeps each timeline as coarse as its source. /proc gives user and system time in steps of 10 ms,
 * and another process's CPU clock moves only with the scheduler's tick. Sampled faster than that,
 * a steady load would show as a square wave.
 */

/* What the last reading may correct by a tick or more. */
enum { LAGGING_COUNTS = SPAN(CPU_TIME, SYSTEM_TIME) | SWITCH_COUNTS | ONLY(TIME_OF_A_CPU) };

/* Zeroed but for `now`, it is at the first reading. */
struct tick_shaper {
    uint64_t now;          /* of the latest tick */
    uint64_t window_ns;    /* since the coarse counts were last shown */
    uint64_t clock_ns;     /* perf_event's task clock, at the latest tick */
    uint64_t shown_ns;     /* CPU time */
    uint64_t least_lag_ns; /* of shown_ns behind /proc, in this window */
    uint64_t missed_ns;    /* that of the window before: to be made up during this one */
};

/*
 * Turns a tick's reading into what the timeline shows, and returns the quantities to leave out.
 * It may read the inherited task clock of `tree`, which may be NULL.
 */
quantity_set shape_tick(struct tick_shaper *shaper, uint64_t now, struct usage *usage,
                        const struct tree *tree);
