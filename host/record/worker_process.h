/* Starts a worker, leads it from step to step, and says how it died. */
#pragma once

#include "helpers/worker/protocol.h"
#include "record/watchdog.h"

enum worker_end { WORKER_EXITED, WORKER_CRASHED, WORKER_THREW, WORKER_HUNG };

struct worker_fault {
    enum worker_end end;
    uint32_t callback;
    const char *what; /* "crashed (Segmentation fault)" */
};

/* Set the first group and `socket` to -1, and leave the rest zeroed. */
struct worker_process {
    uint64_t timeout_ns; /* for one callback; 0 for no limit */
    bool is_muted;       /* what it prints is dropped */
    void *context;
    void (*make_room)(void *context); /* NULL if it writes to no ring */
    void (*report)(void *context, const struct worker_fault *fault);

    bool may_exit; /* set it once no step is left */
    pid_t pid;     /* 0 once it is gone */
    int socket;
    struct worker_status *status; /* the start of the shared memory */
    size_t memory_size;
    int memory_fd;
    uint64_t cpu_ns; /* once it is gone */
    bool step_done;
    const char *name; /* of the plugin */
    struct watchdog watchdog;
};

/* Makes the shared memory, zeroed, to be filled in before the start. */
int worker_process_open(struct worker_process *process, size_t memory_size);
/* `mode` is WORKER_MODE_*; `tokens` ends in NULL, or is NULL. */
int worker_process_start(struct worker_process *process, const char *mode, const char *name,
                         const char *library, char *const *tokens);

void worker_process_order_step(struct worker_process *process);
/* Returns false if the worker is gone instead. */
bool worker_process_await_step(struct worker_process *process);
/* Serves a worker in the middle of a step, without waiting. Call it every so often. */
void worker_process_attend(struct worker_process *process);
/* Fails with the reason if the worker refused its last step. */
int worker_process_refusal(const struct worker_process *process);

/* Has it skip any steps that are left, and waits for its finalize and its exit. */
void worker_process_dismiss(struct worker_process *process);
/* After worker_process_dismiss. */
void worker_process_close(struct worker_process *process);

/* A text in the shared memory, which a plugin may have overwritten. The caller frees it. */
#define WORKER_TEXT(field) xstrndup(field, sizeof(field) - 1)
