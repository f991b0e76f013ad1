/* The records that the sampler's events give, as linux/perf_event.h describes them. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#if defined(__aarch64__)
/* x0 to x30, sp, pc: in DWARF's order. */
#define SAMPLED_REGISTERS ((UINT64_C(1) << 33) - 1)
enum { SAMPLED_REGISTER_COUNT = 33 };
#else
/* ax, bx, cx, dx, si, di, bp, sp, ip, r8 to r15. */
#define SAMPLED_REGISTERS UINT64_C(0xff01ff)
enum { SAMPLED_REGISTER_COUNT = 17 };
#endif

#define SAMPLED_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER |                \
     PERF_SAMPLE_STACK_USER)

/* The kernel's struct sample_id. It begins a sample, and ends every other record. */
struct perf_sample_id {
    int32_t pid;
    int32_t tid;
    uint64_t time;
    uint32_t cpu;
    uint32_t reserved;
};

/* With PERF_SAMPLE_REGS_ABI_NONE it ends after `abi`. In a ring, dyn_size follows the stack. */
struct perf_stack_sample {
    struct perf_event_header header;
    struct perf_sample_id id;
    uint64_t abi;
    uint64_t registers[SAMPLED_REGISTER_COUNT];
    uint64_t stack_size;
    unsigned char stack[];
};

struct perf_mmap2 {
    struct perf_event_header header;
    int32_t pid;
    int32_t tid;
    uint64_t start;
    uint64_t length;
    uint64_t offset;
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t inode_generation;
    uint32_t protection;
    uint32_t flags;
    char path[];
};

struct perf_comm {
    struct perf_event_header header;
    int32_t pid;
    int32_t tid;
    char name[];
};

/* PERF_RECORD_FORK and PERF_RECORD_EXIT. */
struct perf_task {
    struct perf_event_header header;
    int32_t pid;
    int32_t parent_pid;
    int32_t tid;
    int32_t parent_tid;
};

/* Ours, as a struct perf_task: no event has seen this process so far. The kernel's are below 64. */
enum { PERF_RECORD_UNSEEN = 64 };

struct perf_lost {
    struct perf_event_header header;
    uint64_t id;
    uint64_t count;
};
