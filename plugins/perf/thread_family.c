/* The roots, on which the totals are opened, and the totals that only subtraction can give. */
#include "thread_table.h"

#include <errno.h>
#include <stdlib.h>

static int add_family(struct thread_table *table, struct target_task task,
                      struct counter_set *totals, struct counter_set *timeline)
{
    struct family *family =
        calloc(1, sizeof *family + table->event_count * sizeof(struct raw_count));
    struct family **slot = family ? APPEND(table->families, table->family_count) : NULL;
    if (!slot) {
        free(family);
        return out_of_memory();
    }
    *slot = family;
    family->totals = totals;
    totals->owner = family;
    family->root = thread_add(table, task.pid, task.tid);
    if (!family->root)
        return out_of_memory();
    family->root->family = family;
    family->root->timeline = timeline;
    if (timeline)
        timeline->owner = family->root;
    return 0;
}

static int open_family(struct thread_table *table, struct target_task task, int cpu)
{
    struct counter_set *timeline, *totals;
    int error = timelines_open_root(&table->timelines, task.tid,
                                    table->totals->style.enable_on_exec, &timeline);
    if (!error)
        error = counter_sets_open(table->totals, (struct place){task.tid, cpu}, &totals);
    if (!error)
        return add_family(table, task, totals, timeline) ? -ENOMEM : 0;
    counter_sets_close(&table->timelines.sets, timeline);
    return error;
}

int thread_table_open_root(struct thread_table *table, struct target_task task, int cpu)
{
    const struct counted_thread *root = thread_find(table, task.tid);
    if (!root)
        return open_family(table, task, cpu);
    struct counter_set *part;
    int error = counter_sets_open(table->totals, (struct place){task.tid, cpu}, &part);
    if (error)
        return error;
    part->owner = root->family;
    counter_set_add_part(root->family->totals, part);
    return 0;
}

void thread_table_begin(struct thread_table *table)
{
    counter_sets_fetch(&table->timelines.sets, true);
    uint64_t now = monotonic_now();
    for (size_t i = 0; i < table->family_count; i++) {
        struct counted_thread *root = table->families[i]->root;
        char name[THREAD_NAME_SIZE + 1] = "";
        metrihost_read_text(name, sizeof name, "/proc/%d/task/%d/comm", root->pid, root->tid);
        counter_set_readings(table->families[i]->totals, table->readings, table->event_count);
        timelines_sum(&table->timelines, root->timeline, false, table->sums);
        for (size_t j = 0; j < table->event_count; j++) {
            table->families[i]->counters += table->readings[j].parts;
            if (!table->timelines.followed[j] || sum_never_ran(&table->sums[j]))
                table->sums[j] = (struct event_sum){.count = table->readings[j].raw.count};
        }
        thread_begin(table, root, now, name);
    }
}

/*
 * True if only this thread lacks a PERF_RECORD_READ. Its counts are then the family's total minus
 * the others'.
 */
bool thread_is_only_uncounted(const struct thread_table *table, const struct counted_thread *thread)
{
    return !table->lost && !table->has_untracked_child &&
           thread->family->uncounted == !is_root(thread);
}

/* Sets table->readings to the family's total minus all the exit counts that have come. */
static void find_remainder(struct thread_table *table, const struct family *family)
{
    counter_set_readings(family->totals, table->readings, table->event_count);
    for (size_t i = 0; i < table->event_count; i++)
        raw_subtract(&table->readings[i].raw, &family->counted[i]);
}

static void end_last_descendant(struct thread_table *table, struct counted_thread *thread,
                                uint64_t now)
{
    const struct counter_set *root = thread->family->root->timeline;
    struct event_reading *of_root = thread->exit_counts; /* scratch: its exit counts never came */
    find_remainder(table, thread->family);
    if (root)
        counter_set_readings(root, of_root, table->event_count);
    thread_table_clear_sums(table, true);
    for (size_t i = 0; i < table->event_count; i++) {
        raw_subtract(&table->readings[i].raw, &of_root[i].raw);
        if (table->timelines.followed[i])
            thread_table_set_sum(table, i, &table->readings[i]);
    }
    thread_end_exact(table, thread, now);
}

static void end_root(struct thread_table *table, struct counted_thread *root, uint64_t now)
{
    thread_report_idle_time(table, root);
    find_remainder(table, root->family);
    timelines_sum(&table->timelines, root->timeline, true, table->sums);
    for (size_t i = 0; i < table->event_count; i++)
        if (!table->timelines.followed[i] && thread_is_only_uncounted(table, root))
            thread_table_set_sum(table, i, &table->readings[i]);
    thread_report(table, root, table->sums, thread_end_time(root, now), true);
}

void thread_table_end(struct thread_table *table, bool lost)
{
    counter_sets_fetch(&table->timelines.sets, true);
    uint64_t now = monotonic_now();
    table->lost |= lost;
    struct counted_thread *thread, *next;
    HASH_ITER (hh, table->by_tid, thread, next) {
        if (is_root(thread))
            continue;
        if (thread_is_only_uncounted(table, thread))
            end_last_descendant(table, thread, now);
        else
            thread_end_inexact(table, thread, now);
    }
    for (size_t i = 0; i < table->family_count; i++)
        end_root(table, table->families[i]->root, now);
    thread_table_report_problems(table);
}
