/* The parts of json_report on programs, processes and threads. docs/processes.md lists the keys. */
#pragma once

#include "analysis/summary.h"
#include "base/json_writer.h"

/* What a process has beside its metrics, as members of the open object. */
void json_process_members(struct json_writer *json, const struct summary *summary,
                          const struct task_process *process);
/* The processes that have no metrics, as items of the open array. */
void json_other_processes(struct json_writer *json, const struct summary *summary);
/* `programs`, `unseen_cpu_seconds` and `thread_times`. */
void json_tasks(struct json_writer *json, const struct summary *summary);
