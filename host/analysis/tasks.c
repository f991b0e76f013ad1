#include "analysis/tasks.h"

#include <sys/param.h>

#include "analysis/summary_builder.h"
#include "base/hash.h"
#include "base/stored_json.h"
#include "common/clock.h"

/* Texts are pooled, so their addresses serve as keys. */
struct task_index {
    struct task_key {
        const char *text;
        int64_t rank, pid;
    } key;
    size_t place; /* in its array, plus 1 */
    UT_hash_handle hh;
};

static size_t *index_slot(struct task_index **index, struct task_key key)
{
    struct task_index *entry;
    HASH_FIND_OR_ADD(*index, key, key, entry); // NOLINT: the analyzer misreads the hash
    return &entry->place;
}

static int64_t saturated_sum(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

static void read_property(struct summary_builder *builder, const struct part *part,
                          const char *text)
{
    struct task_summary *tasks = &builder->summary->tasks;
    struct task_origin origin = {.run = part->run, .host = part->host, .rank = part->rank};
    CLEANUP(stored_json_free) struct json_object *object = stored_json_parse(text);
    struct json_object *list = stored_json_member(object, "processes");
    for (size_t i = 0; i < stored_json_length(list); i++) {
        struct task_process process = task_process_decode(stored_json_at(list, i), part->started);
        process.name = builder_keep(builder, process.name);
        process.arguments = builder_keep(builder, process.arguments);
        *array_push(&tasks->processes) =
            (struct listed_process){.process = process, .origin = origin};
    }
    list = stored_json_member(object, "threads");
    for (size_t i = 0; i < stored_json_length(list); i++) {
        struct task_thread thread = task_thread_decode(stored_json_at(list, i), part->started);
        thread.name = builder_keep(builder, thread.name);
        thread.allowed_cpus = builder_keep(builder, thread.allowed_cpus);
        thread.used_cpus = builder_keep(builder, thread.used_cpus);
        *array_push(&tasks->threads) =
            (struct listed_thread){.thread = thread, .origin = origin, .program = thread.name};
    }
}

/*
 * The kernel's total for the run shows how much CPU time the processes lack, and the recorder's
 * guesses say whose it is. Returns what is left, as it must belong to processes that were not seen.
 */
static int64_t share_out(struct task_summary *tasks, size_t first, int64_t total, bool saw_all)
{
    enum { MOST_TIMES_THE_GUESS = 10 };
    double counted = 0, inexact = 0, guessed = 0;
    for (size_t i = first; i < tasks->processes.count; i++) {
        const struct task_process *process = &tasks->processes.items[i].process;
        counted += (double)process->cpu_ns;
        inexact += process->guessed_ns ? (double)process->cpu_ns : 0;
        guessed += (double)process->guessed_ns;
    }
    double lacking = total < 0 ? guessed : (double)total - counted;
    double shared = MAX(0, MIN(lacking, saw_all ? MOST_TIMES_THE_GUESS * guessed : guessed));
    /*
     * Switch records include what a hypervisor stole. A large excess has another cause: the total
     * lacks the children of a process that ignores SIGCHLD.
     */
    double stolen = lacking < 0 && -lacking < inexact / 5 ? -lacking / inexact : 0;
    for (size_t i = first; i < tasks->processes.count; i++) {
        struct task_process *process = &tasks->processes.items[i].process;
        if (!process->guessed_ns)
            continue;
        process->guessed_ns = (int64_t)(shared * (double)process->guessed_ns / guessed);
        process->cpu_ns -= (int64_t)(stolen * (double)process->cpu_ns);
        process->cpu_ns = saturated_sum(process->cpu_ns, process->guessed_ns);
    }
    if (total < 0)
        return saw_all ? 0 : -1;
    /* rusage is rounded, and an exit goes on while the last readings are taken. */
    double left = MIN(lacking - shared, 0x1p62);
    return left > NS_PER_MS ? (int64_t)left : 0;
}

static void read_part(struct summary_builder *builder, const struct part *part)
{
    struct task_summary *tasks = &builder->summary->tasks;
    const struct facts *facts = &builder->trace->runs.items[part->run]->facts;
    size_t first = tasks->processes.count;
    array_for_each (fact, facts)
        if (strcmp(fact->key, FACT_TASKS) == 0)
            read_property(builder, part, fact->value);
    if (tasks->processes.count == first)
        return;
    bool saw_all = !facts_number(facts, FACT_TASKS_SEARCHED, 0);
    int64_t unseen = share_out(tasks, first, facts_number(facts, FACT_TASKS_CPU_NS, -1), saw_all);
    tasks->may_lack_some |= !saw_all && unseen != 0;
    if (unseen < 0 || tasks->unseen_cpu_ns < 0)
        tasks->unseen_cpu_ns = -1;
    else
        tasks->unseen_cpu_ns = saturated_sum(tasks->unseen_cpu_ns, unseen);
}

static int compare_processes(const void *left, const void *right)
{
    const struct listed_process *a = left, *b = right;
    if (a->origin.run != b->origin.run)
        return a->origin.run < b->origin.run ? -1 : 1;
    if (a->process.start != b->process.start)
        return a->process.start < b->process.start ? -1 : 1;
    return COMPARE(a->process.pid, b->process.pid);
}

static int compare_threads(const void *left, const void *right)
{
    const struct task_thread *a = &((const struct listed_thread *)left)->thread;
    const struct task_thread *b = &((const struct listed_thread *)right)->thread;
    int order = COMPARE(b->times.cpu, a->times.cpu);
    return order ? order : COMPARE(a->tid, b->tid);
}

static int compare_programs(const void *left, const void *right)
{
    const struct program_summary *a = left, *b = right;
    int order = COMPARE(b->cpu_ns, a->cpu_ns);
    return order ? order : strcmp(a->name, b->name);
}

static void list_programs(struct task_summary *tasks)
{
    struct task_index *index = NULL;
    array_for_each (listed, &tasks->processes) {
        const struct task_process *process = &listed->process;
        size_t *place = index_slot(&index, (struct task_key){.text = process->name});
        if (!*place) {
            *array_push(&tasks->programs) =
                (struct program_summary){.name = process->name, .slowest = listed};
            *place = tasks->programs.count;
        }
        struct program_summary *program = &tasks->programs.items[*place - 1];
        program->processes++;
        program->cpu_ns = saturated_sum(program->cpu_ns, process->cpu_ns);
        program->guessed_ns = saturated_sum(program->guessed_ns, process->guessed_ns);
        if (process->cpu_ns > program->slowest->process.cpu_ns)
            program->slowest = listed;
        if (process->peak_bytes > (program->largest ? program->largest->process.peak_bytes : -1))
            program->largest = listed;
    }
    HASH_FREE(index, free);
    qsort(tasks->programs.items, tasks->programs.count, sizeof *tasks->programs.items,
          compare_programs);
}

static struct listed_process *find_process(const struct task_summary *tasks,
                                           struct task_index **index, const char *host,
                                           int64_t rank, int64_t pid)
{
    size_t place = *index_slot(index, (struct task_key){.text = host, .rank = rank, .pid = pid});
    return place ? &tasks->processes.items[place - 1] : NULL;
}

/* Of the processes that shared an id, the last stands for all. */
static void link_processes(struct summary *summary)
{
    struct task_summary *tasks = &summary->tasks;
    struct task_index *index = NULL;
    for (size_t i = 0; i < tasks->processes.count; i++) {
        const struct listed_process *listed = &tasks->processes.items[i];
        struct task_key key = {
            .text = listed->origin.host, .rank = listed->origin.rank, .pid = listed->process.pid};
        *index_slot(&index, key) = i + 1;
    }
    array_for_each (listed, &tasks->threads) {
        const struct listed_process *owner = find_process(tasks, &index, listed->origin.host,
                                                          listed->origin.rank, listed->thread.pid);
        if (owner && owner->process.start <= listed->thread.start)
            listed->program = owner->process.name;
    }
    array_for_each (measured, &summary->processes) {
        struct listed_process *listed =
            find_process(tasks, &index, measured->host, measured->rank, measured->pid);
        measured->listed = listed;
        if (listed)
            listed->has_metrics = true;
    }
    HASH_FREE(index, free);
}

void tasks_read(struct summary_builder *builder)
{
    struct task_summary *tasks = &builder->summary->tasks;
    array_for_each (part, &builder->parts)
        read_part(builder, part);
    if (tasks->threads.count)
        qsort(tasks->threads.items, tasks->threads.count, sizeof *tasks->threads.items,
              compare_threads);
    if (!tasks->processes.count)
        return;
    qsort(tasks->processes.items, tasks->processes.count, sizeof *tasks->processes.items,
          compare_processes);
    list_programs(tasks);
    link_processes(builder->summary);
}

void tasks_free(struct task_summary *tasks)
{
    free(tasks->processes.items);
    free(tasks->threads.items);
    free(tasks->programs.items);
}
