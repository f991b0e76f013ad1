/*
 * How code inside the target reaches the recorder. LINK_VARIABLE holds "NAME:SECRET". NAME is an
 * abstract datagram socket, which anyone on the machine can see; SECRET shows that a message comes
 * from the command. No descriptor stays open in the target. NAME is LINK_NAME_PREFIX, the inode of
 * the recorder's PID namespace and a random number, each as 8 hexadecimal digits.
 */
#pragma once

#include <sys/types.h>

#include "common/records.h"

#define LINK_VARIABLE "METRIHOST_LINK"
#define LINK_NAME_PREFIX "metrihost-"
#define LINK_PID_NAMESPACE "/proc/self/ns/pid"

enum {
    LINK_VERSION = 1,
    LINK_NAME_LENGTH = 26,
    LINK_SECRET_LENGTH = 32,
    LINK_MAX_CAPACITY = 16 * 1024 * 1024,
    LINK_MAX_TABLE_SIZE = 64 * 1024 * 1024,
    LINK_TEXT_SIZE = 1024,
};

enum link_kind {
    /* These come with a memfd that cannot shrink, which holds a ring and then a table. */
    LINK_RECORDS,       /* the table, if any, is of common/call_table.h */
    LINK_AGENT_PROCESS, /* of its first thread; the table is a struct agent_status */
    LINK_AGENT_THREAD,  /* likewise */

    LINK_DRAIN, /* a ring is full */

    /* After these, an agent should report from the new program. */
    LINK_EXEC,
    LINK_SPAWNED,
    LINK_EXEC_FAILED, /* takes LINK_EXEC back */

    /* Once, before the command's main. A text says why it will exit instead. */
    LINK_VERDICT,

    /* With a memfd that cannot shrink, which holds a struct link_question. */
    LINK_QUESTION,
};

/* A task and its ancestors, with the ids that the caller's /proc has for them. */
struct lineage {
    int32_t processes[SHELL_MARK_MOST_PROCESSES]; /* 0 after the last */
    char parent_name[16];
};

struct lineage lineage_of(pid_t task);

/*
 * Asks for the id of a task in the recorder's PID namespace. The task is made the owner of the
 * memfd (F_SETOWN_EX), and the kernel translates its id for whoever reads that back.
 */
struct link_question {
    _Atomic uint32_t is_answered; /* a futex */
    uint32_t wants_ancestors;
    struct lineage answer;
};

struct link_message {
    char secret[LINK_SECRET_LENGTH];
    uint32_t version;
    uint32_t capacity;
    uint64_t table_size;
    uint32_t kind;
    int32_t child;             /* of LINK_SPAWNED */
    uint32_t program_kind;     /* of common/program.h */
    char text[LINK_TEXT_SIZE]; /* the program, or why it is refused; sent only as far as it goes */
};
