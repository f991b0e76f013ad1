#include "campaign/plan.h"

#include <errno.h>
#include <sys/param.h>

#include "campaign/statistics.h"
#include "common/fail.h"

enum { MOST_PAUSES = 9, BLOCKS_FOR_A_PAUSE = 10 };

struct run_place {
    const struct plan_stage *stage; /* NULL past the last run */
    size_t first_block;             /* of the stage */
    size_t run;                     /* within the stage */
};

static struct run_place place_of(const struct plan *plan, size_t run)
{
    struct run_place place = {.run = run};
    array_for_each (stage, &plan->stages) {
        if (place.run < stage->blocks * stage->members.count) {
            place.stage = stage;
            break;
        }
        place.run -= stage->blocks * stage->members.count;
        place.first_block += stage->blocks;
    }
    return place;
}

static void count_shared_blocks(const struct plan *plan, const struct plan_stage *stage,
                                size_t *shared)
{
    AUTO_FREE bool *is_member = xcalloc(plan->configurations.count, sizeof *is_member);
    array_for_each (member, &stage->members)
        is_member[*member] = true;
    array_for_each (member, &stage->members)
        if (is_member[plan->configurations.items[*member].baseline])
            shared[*member] += stage->blocks;
}

/* Of those that lack blocks, and their baselines. It has no members if none does. */
static struct plan_stage next_stage(const struct plan *plan, const size_t *shared)
{
    size_t count = plan->configurations.count;
    AUTO_FREE bool *is_member = xcalloc(count, sizeof *is_member);
    struct plan_stage stage = {.blocks = plan->runs};
    for (size_t i = 0; i < count; i++) {
        if (shared[i] < plan->runs) {
            is_member[i] = is_member[plan->configurations.items[i].baseline] = true;
            stage.blocks = MIN(stage.blocks, plan->runs - shared[i]);
        }
    }
    for (size_t i = 0; i < count; i++)
        if (is_member[i])
            *array_push(&stage.members) = i;
    return stage;
}

int order_complete(struct plan *plan)
{
    size_t count = plan->configurations.count;
    AUTO_FREE size_t *shared = xcalloc(count, sizeof *shared);
    array_for_each (stage, &plan->stages)
        count_shared_blocks(plan, stage, shared);
    for (struct plan_stage stage; (stage = next_stage(plan, shared)).members.count;) {
        *array_push(&plan->stages) = stage;
        plan->blocks += stage.blocks;
        count_shared_blocks(plan, &stage, shared);
    }
    if (plan->blocks * count > PLAN_MOST_RUNS)
        return fail(E2BIG, "this makes %zu runs, and the limit is %d; ask for fewer",
                    plan->blocks * count, PLAN_MOST_RUNS);
    return 0;
}

size_t order_block(const struct plan *plan, size_t run)
{
    struct run_place place = place_of(plan, run);
    return place.first_block + (place.stage ? place.run / place.stage->members.count : 0);
}

size_t order_configuration(struct order *order, size_t run)
{
    struct run_place place = place_of(order->plan, run);
    if (!place.stage)
        return 0;
    size_t count = place.stage->members.count, block = place.first_block + place.run / count;
    if (order->block != block + 1) {
        order->block = block + 1;
        struct random random = random_stream(order->plan->seed, block);
        random_order(&random, order->shuffled, count);
    }
    return place.stage->members.items[order->shuffled[place.run % count]];
}

bool order_runs_again(const struct plan *plan, size_t block, size_t configuration)
{
    size_t end = 0;
    array_for_each (stage, &plan->stages) {
        end += stage->blocks;
        for (size_t i = 0; block < end && i < stage->members.count; i++)
            if (stage->members.items[i] == configuration)
                return true;
    }
    return false;
}

bool order_pauses_before(const struct plan *plan, size_t run)
{
    struct run_place place = place_of(plan, run);
    if (!place.stage)
        return false;
    size_t parts = MIN(MAX(place.stage->blocks / BLOCKS_FOR_A_PAUSE, 2), MOST_PAUSES + 1);
    size_t blocks = (place.stage->blocks + parts - 1) / parts;
    return run > 0 && place.run % (blocks * place.stage->members.count) == 0;
}
