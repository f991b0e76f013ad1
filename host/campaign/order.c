#include "campaign/plan.h"

#include <stdlib.h>
#include <sys/param.h>

#include "campaign/statistics.h"

enum { MOST_PAUSES = 9, BLOCKS_FOR_A_PAUSE = 10 };

struct order order_new(const struct plan *plan)
{
    return (struct order){.plan = plan,
                          .block = SIZE_MAX,
                          .shuffled = xcalloc(plan->configurations.count, sizeof(size_t))};
}

void order_free(struct order *order)
{
    free(order->shuffled);
}

size_t order_configuration(struct order *order, size_t run)
{
    size_t count = order->plan->configurations.count;
    if (order->block != run / count) {
        order->block = run / count;
        struct random random = random_stream(order->plan->seed, order->block);
        random_order(&random, order->shuffled, count);
    }
    return order->shuffled[run % count];
}

bool order_pauses_before(const struct plan *plan, size_t run)
{
    size_t parts = MIN(MAX(plan->runs / BLOCKS_FOR_A_PAUSE, 2), MOST_PAUSES + 1);
    size_t blocks = (plan->runs + parts - 1) / parts;
    return run > 0 && run % (blocks * plan->configurations.count) == 0;
}
