/* Reads the call tree that a thread has in its properties. */

#include <errno.h>
#include <inttypes.h>

#include "analysis/regions/call_tree.h"
#include "base/stored_json.h"
#include "common/fail.h"
#include "model/call.h"

struct numbered {
    uint64_t id;
    struct call_node *node;
    UT_hash_handle hh;
};

static void read_figures(struct summary_builder *builder, struct call_node *node,
                         const struct stored_call *call, struct json_object *object)
{
    struct calls calls = {call->calls, call->ns, call->min_ns, call->max_ns, call->continues};
    call_tree_count(builder->tree, node, &calls);
    node->summary->open |= call->is_open;
    for (size_t i = 0; i < builder->measured; i++) {
        double total =
            stored_call_counter(object, builder->summary->metrics.items[i].definition.name);
        if (!isfinite(total))
            continue;
        struct cost *cost = call_node_cost(node, i);
        cost->exact += total;
        cost->exact_calls += call->calls;
    }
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
        struct json_object *object = stored_json_parse(thread->calls.items[i]);
        struct stored_call call = stored_call_decode(object);
        bool is_root = !stored_json_member(object, "parent"); /* 0 is a valid id */
        struct numbered *parent, *replaced;
        HASH_FIND(hh, table, &call.parent, sizeof call.parent, parent);
        if (!call.name || (!is_root && !parent)) {
            error =
                fail(EBADMSG, "%s is damaged: the call tree of location %" PRIu64 " cannot be read",
                     builder->summary->path, thread->id);
            break;
        }
        struct call_node *node =
            call_tree_child(builder->tree, is_root ? &builder->tree->top : parent->node,
                            builder_keep(builder, call.name));
        numbers[i] = (struct numbered){call.id, node};
        /* The tree that follows an exec may use the numbers again. */
        HASH_REPLACE(hh, table, id, sizeof(uint64_t), &numbers[i], replaced);
        if (call.kind)
            node->summary->kind = builder_keep(builder, call.kind);
        node->summary->untraced += call.untraced;
        node->has_children |= call.has_children;
        if (figures)
            read_figures(builder, node, &call, object);
    }
    HASH_CLEAR(hh, table);
    return error;
}
