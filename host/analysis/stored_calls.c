#include "analysis/stored_calls.h"

#include <errno.h>
#include <inttypes.h>

#include "analysis/call_tree.h"
#include "common/fail.h"
#include "trace/read/stored_json.h"

struct numbered {
    uint64_t id;
    struct call_node *node;
    UT_hash_handle hh;
};

static void read_counters(struct digest *digest, struct call_node *node, struct json_object *call)
{
    struct json_object *counters = json_object_object_get(call, "counters");
    for (size_t i = 0; counters && i < digest->measured; i++) {
        double value = stored_json_number(counters, digest->summary->metrics.items[i].name);
        if (!isfinite(value))
            continue;
        struct cost *cost = call_node_cost(node, i);
        cost->exact += value;
        cost->exact_calls += stored_json_count(call, "calls");
    }
}

static void read_figures(struct digest *digest, struct call_node *node, struct json_object *call)
{
    struct calls calls = {stored_json_count(call, "calls"), stored_json_count(call, "ns"),
                          stored_json_count(call, "min_ns"), stored_json_count(call, "max_ns")};
    call_tree_count(digest->tree, node, &calls);
    node->summary->open |= stored_json_count(call, "open") != 0;
    read_counters(digest, node, call);
}

/* NULL if the call has no name, or names a parent that did not come before it. */
static struct call_node *place(struct digest *digest, struct json_object *call,
                               struct numbered *earlier)
{
    struct call_node *parent = &digest->tree->top;
    if (json_object_object_get(call, "parent")) {
        uint64_t id = stored_json_count(call, "parent");
        struct numbered *found;
        HASH_FIND(hh, earlier, &id, sizeof id, found);
        parent = found ? found->node : NULL;
    }
    const char *name = digest_keep(digest, stored_json_text(call, "name"));
    return parent && name ? call_tree_child(digest->tree, parent, name) : NULL;
}

int stored_calls_read(struct digest *digest, const struct trace_location *thread, bool figures)
{
    if (thread->calls.count == 0)
        return 0;
    AUTO_FREE struct numbered *numbers = xcalloc(thread->calls.count, sizeof *numbers);
    struct numbered *table = NULL;
    int error = 0;
    for (size_t i = 0; i < thread->calls.count; i++) {
        CLEANUP(stored_json_free)
        struct json_object *call = stored_json_parse(thread->calls.items[i]);
        struct call_node *node = place(digest, call, table);
        if (!node) {
            error =
                fail(EBADMSG, "%s is damaged: the call tree of location %" PRIu64 " cannot be read",
                     digest->summary->path, thread->id);
            break;
        }
        numbers[i] = (struct numbered){stored_json_count(call, "id"), node};
        /* The tree that follows an exec may use the numbers again. */
        struct numbered *replaced;
        HASH_REPLACE(hh, table, id, sizeof(uint64_t), &numbers[i], replaced);
        node->summary->kind =
            digest_keep(digest, stored_json_text(call, "kind")) ?: node->summary->kind;
        node->summary->untraced += stored_json_count(call, "untraced");
        node->has_children |= stored_json_count(call, "children") != 0;
        if (figures)
            read_figures(digest, node, call);
    }
    HASH_CLEAR(hh, table);
    return error;
}
