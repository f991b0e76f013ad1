/* The parts of the JSON report on programs, processes and threads. See docs/processes.md. */
#include "report/report.h"

static void write_origin(struct json_writer *json, const struct summary *summary,
                         const struct task_origin *origin)
{
    json_write_text(json, "host", origin->host);
    if (summary->job.ranks)
        json_write_known(json, "rank", origin->rank);
}

void json_process_members(struct json_writer *json, const struct summary *summary,
                          const struct task_process *process)
{
    json_write_known(json, "parent", process->parent);
    json_write_text(json, "arguments", process->arguments);
    json_write_seconds(json, "start", (int64_t)(process->start - summary->started));
    json_write_seconds(json, "end", (int64_t)(process->end - summary->started));
    json_write_bool(json, "outlived", process->outlived);
    json_write_known(json, "threads", process->threads);
    json_write_seconds(json, "cpu_seconds", process->cpu_ns);
    json_write_seconds(json, "estimated_seconds", process->guessed_ns);
    json_write_known(json, "peak_bytes", process->peak_bytes);
    json_write_known(json, "read_bytes", process->read_bytes);
    json_write_known(json, "written_bytes", process->written_bytes);
}

void json_other_processes(struct json_writer *json, const struct summary *summary)
{
    array_for_each (listed, &summary->tasks.processes) {
        const struct task_process *process = &listed->process;
        if (listed->has_metrics ||
            (summary->windowed && (process->end < summary->from || process->start > summary->to)))
            continue;
        json_begin_object(json, NULL);
        json_write_known(json, "pid", process->pid);
        json_write_text(json, "name", process->name);
        write_origin(json, summary, &listed->origin);
        json_write_seconds(json, "seconds", (int64_t)(process->end - process->start));
        json_begin_object(json, "totals");
        json_end_object(json);
        json_process_members(json, summary, process);
        json_end_object(json);
    }
}

static void write_example(struct json_writer *json, const struct summary *summary, const char *key,
                          const struct listed_process *listed)
{
    if (!json_begin_object_if(json, key, listed))
        return;
    json_write_known(json, "pid", listed->process.pid);
    write_origin(json, summary, &listed->origin);
    json_write_text(json, "arguments", listed->process.arguments);
    json_write_seconds(json, "cpu_seconds", listed->process.cpu_ns);
    json_write_known(json, "peak_bytes", listed->process.peak_bytes);
    json_end_object(json);
}

static void write_program(struct json_writer *json, const struct summary *summary,
                          const struct program_summary *program)
{
    json_begin_object(json, NULL);
    json_write_text(json, "name", program->name);
    json_write_integer(json, "processes", program->processes);
    json_write_seconds(json, "cpu_seconds", program->cpu_ns);
    json_write_seconds(json, "estimated_seconds", program->guessed_ns);
    json_write_known(json, "peak_bytes",
                     program->largest ? program->largest->process.peak_bytes : -1);
    write_example(json, summary, "slowest", program->slowest);
    write_example(json, summary, "largest", program->largest);
    json_end_object(json);
}

static void write_thread(struct json_writer *json, const struct summary *summary,
                         const struct listed_thread *listed)
{
    const struct task_thread *thread = &listed->thread;
    json_begin_object(json, NULL);
    json_write_known(json, "pid", thread->pid);
    json_write_known(json, "tid", thread->tid);
    json_write_text(json, "name", thread->name);
    json_write_text(json, "process", listed->program);
    write_origin(json, summary, &listed->origin);
    json_write_seconds(json, "start", (int64_t)(thread->start - summary->started));
    json_write_seconds(json, "end", (int64_t)(thread->end - summary->started));
    json_write_seconds(json, "seconds", (int64_t)(thread->seen - thread->start));
    json_write_seconds(json, "cpu_seconds", thread->times.cpu);
    json_write_seconds(json, "user_seconds", thread->times.user);
    json_write_seconds(json, "system_seconds", thread->times.system);
    json_write_seconds(json, "queue_seconds", thread->times.queue);
    json_write_seconds(json, "blocked_seconds", thread->times.blocked);
    json_write_text(json, "allowed_cpus", thread->allowed_cpus);
    json_write_text(json, "used_cpus", thread->used_cpus);
    json_write_known(json, "cpu", thread->cpu);
    json_write_known(json, "node", thread->node);
    json_end_object(json);
}

void json_tasks(struct json_writer *json, const struct summary *summary)
{
    const struct task_summary *tasks = &summary->tasks;
    json_begin_array(json, "programs");
    array_for_each (program, &tasks->programs)
        write_program(json, summary, program);
    json_end_array(json);
    json_write_seconds(json, "unseen_cpu_seconds",
                       tasks->programs.count ? tasks->unseen_cpu_ns : -1);
    json_begin_array(json, "thread_times");
    array_for_each (thread, &tasks->threads)
        write_thread(json, summary, thread);
    json_end_array(json);
}
