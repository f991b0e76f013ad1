/* Reads the call tree that a thread has in its properties. */
#include "analysis/summary_builder.h"

#include <errno.h>
#include <inttypes.h>

#include "analysis/regions/call_tree.h"
#include "base/stored_json.h"
#include "common/fail.h"

struct numbered {
    uint64_t id;
    struct call_node *node;
    UT_hash_handle hh;
};

static void read_counters(struct summary_builder *builder, struct call_node *node,
                          struct json_object *call)
{
    struct json_object *counters = stored_json_member(call, "counters");
    for (size_t i = 0; counters && i < builder->measured; i++) {
        double value =
            stored_json_number(counters, builder->summary->metrics.items[i].definition.name);
        if (!isfinite(value))
            continue;
        struct cost *cost = call_node_cost(node, i);
        cost->exact += value;
        cost->exact_calls += stored_json_count(call, "calls");
    }
}

static void read_figures(struct summary_builder *builder, struct call_node *node,
                         struct json_object *call)
{
    struct calls calls = {stored_json_count(call, "calls"), stored_json_count(call, "ns"),
                          stored_json_count(call, "min_ns"), stored_json_count(call, "max_ns")};
    call_tree_count(builder->tree, node, &calls);
    node->summary->open |= stored_json_count(call, "open") != 0;
    read_counters(builder, node, call);
}

/* NULL if the call has no name, or names a parent that did not come before it. */
static struct call_node *place(struct summary_builder *builder, struct json_object *call,
                               struct numbered *earlier)
{
    struct call_node *parent = &builder->tree->top;
    if (stored_json_member(call, "parent")) {
        uint64_t id = stored_json_count(call, "parent");
        struct numbered *found;
        HASH_FIND(hh, earlier, &id, sizeof id, found);
        parent = found ? found->node : NULL;
    }
    const char *name = builder_keep(builder, stored_json_text(call, "name"));
    return parent && name ? call_tree_child(builder->tree, parent, name) : NULL;
}

int stored_calls_read(struct summary_builder *builder, const struct trace_location *thread,
                      bool figures)
{
    if (thread->calls.count == 0)
        return 0;
    AUTO_FREE struct numbered *numbers = xcalloc(thread->calls.count, sizeof *numbers);
    struct numbered *table = NULL;
    int error = 0;
    for (size_t i = 0; i < thread->calls.count; i++) {
        CLEANUP(stored_json_free)
        struct json_object *call = stored_json_parse(thread->calls.items[i]);
        struct call_node *node = place(builder, call, table);
        if (!node) {
            error =
                fail(EBADMSG, "%s is damaged: the call tree of location %" PRIu64 " cannot be read",
                     builder->summary->path, thread->id);
            break;
        }
        numbers[i] = (struct numbered){stored_json_count(call, "id"), node};
        /* The tree that follows an exec may use the numbers again. */
        struct numbered *replaced;
        HASH_REPLACE(hh, table, id, sizeof(uint64_t), &numbers[i], replaced);
        const char *kind = stored_json_text(call, "kind");
        if (kind)
            node->summary->kind = builder_keep(builder, kind);
        node->summary->untraced += stored_json_count(call, "untraced");
        node->has_children |= stored_json_count(call, "children") != 0;
        if (figures)
            read_figures(builder, node, call);
    }
    HASH_CLEAR(hh, table);
    return error;
}
