/* The call tree of the samples, and the functions in it. */
#include "analysis/profile/profile_builder.h"

#include "model/stacks.h"

void tree_start(struct profile_builder *builder)
{
    const struct trace *trace = builder->summary->trace;
    builder->function_of = xcalloc(trace->functions.count, sizeof *builder->function_of);
    for (size_t i = 0; i < COUNT_OF(builder->node_of); i++)
        builder->node_of[i] = xcalloc(trace->contexts.count, sizeof *builder->node_of[i]);
}

/* Not by its file: one rank may have read the debug information, and another not. */
static struct tree_function *find_function(struct profile_builder *builder,
                                           const struct trace_function *source)
{
    struct summary_builder *summary = builder->summary;
    struct tree_function *function;
    __typeof__(function->key) key = {.name = builder_keep(summary, source->name),
                                     .module = builder_keep(summary, source->module)};
    HASH_FIND_OR_ADD(builder->functions, key, key, function); // NOLINT: the key is whole
    if (function->public.name && (*function->public.file || !*source->file))
        return function;
    const char *slash = strrchr(key.module, '/');
    function->public = (struct profile_function){
        .name = key.name,
        .symbol = builder_keep(summary, source->symbol),
        .module = slash ? builder_keep(summary, slash + 1) : key.module,
        .module_path = key.module,
        .file = builder_keep(summary, source->file),
        .line = source->line,
    };
    function->meaning = waiting_of_function(summary, &function->public);
    return function;
}

static struct tree_node *find_node(struct profile_builder *builder, struct tree_key key)
{
    struct tree_node *node, *parent = key.parent;
    HASH_FIND_OR_ADD(builder->nodes, key, key, node); // NOLINT: the key is whole
    if (node->public.function)
        return node;
    node->public = (struct profile_node){
        .function = &key.function->public, .file = key.file, .line = (uint32_t)key.line};
    if (parent != &builder->top) {
        node->public.parent = &parent->public;
        node->public.depth = parent->public.depth + 1;
    }
    node->meaning = waiting_of_call(parent->meaning, key.function->meaning);
    node->earlier_sibling = parent->last_child;
    return parent->last_child = node;
}

static struct tree_node *find_call(struct profile_builder *builder, struct tree_node *parent,
                                   const struct trace_context *context)
{
    struct tree_function **function = &builder->function_of[context->function->index];
    if (!*function)
        *function = find_function(builder, context->function);
    struct tree_key key = {.parent = parent, .function = *function};
    if (builder->profile->options.by_line && context->line) {
        key.file = builder_keep(builder->summary, context->file);
        key.line = context->line;
    }
    return find_node(builder, key);
}

static bool is_no_stack(const struct trace_context *context)
{
    return strcmp(context->function->module, FUNCTION_NO_STACK) == 0;
}

static struct tree_node *cut_root(struct profile_builder *builder)
{
    static const struct trace_function cut = {
        .name = FUNCTION_CUT, .symbol = FUNCTION_CUT, .module = FUNCTION_CUT, .file = ""};
    return find_node(builder, (struct tree_key){.parent = &builder->top,
                                                .function = find_function(builder, &cut)});
}

struct tree_node *tree_node_of(struct profile_builder *builder, const struct trace_stack *stack)
{
    struct tree_node **nodes = builder->node_of[stack->is_cut];
    if (nodes[stack->context->index])
        return nodes[stack->context->index];
    ARRAY(const struct trace_context *) unseen = {0};
    const struct trace_context *context = stack->context;
    for (; context && !nodes[context->index]; context = context->parent)
        *array_push(&unseen) = context;
    struct tree_node *node = &builder->top;
    if (context)
        node = nodes[context->index];
    else if (stack->is_cut && !is_no_stack(stack->context))
        node = cut_root(builder);
    while (unseen.count > 0) {
        context = unseen.items[--unseen.count];
        node = nodes[context->index] = find_call(builder, node, context);
    }
    free(unseen.items);
    return node;
}

static void list_nodes(struct profile_builder *builder)
{
    for (struct tree_node *node = builder->top.last_child; node;) {
        node->public.index = builder->profile->nodes.count;
        *array_push(&builder->profile->nodes) = &node->public;
        node->is_outermost = node->key.function->open++ == 0;
        if (node->last_child) {
            node = node->last_child;
            continue;
        }
        for (; node != &builder->top; node = node->key.parent) {
            node->key.function->open--;
            if (node->earlier_sibling)
                break;
        }
        node = node->earlier_sibling;
    }
}

static bool is_asked_for(const struct profile *profile, const struct tree_node *node)
{
    return node->public.function && node->public.function->name == profile->options.function;
}

/* Its children have been summed. */
static void sum_node(struct profile_builder *builder, struct tree_node *node)
{
    struct profile *profile = builder->profile;
    size_t counters = profile->counters.count;
    struct profile_node *call = &node->public;
    struct profile_function *function = call->function;
    if (!profile->has_energy)
        call->self.joules = NAN;
    cost_add(&call->total, &call->self, counters);
    cost_add(call->parent ? &call->parent->total : &profile->all, &call->total, counters);
    cost_add(&function->self, &call->self, counters);
    if (node->meaning.mpi_call) {
        function->self_in_mpi += call->self.samples;
        cost_add(&profile->in_mpi, &call->self, counters);
    }
    if (node->is_outermost)
        cost_add(&function->total, &call->total, counters);
    if (node->is_outermost && call->parent)
        shares_add(&function->callers, call->parent->function->name, &call->total);

    const struct tree_node *parent = node->key.parent;
    if (is_asked_for(profile, parent) && !is_asked_for(profile, node) &&
        (node->is_outermost || parent->is_outermost))
        shares_add(&profile->callees, function->name, &call->total);
    if (is_asked_for(profile, node) && call->line)
        shares_add(&profile->lines,
                   texts_format(&builder->summary->summary->texts, "%s:%u", call->file, call->line),
                   &call->self);
}

static int compare_functions(const void *left, const void *right)
{
    const struct profile_function *a = *(struct profile_function *const *)left;
    const struct profile_function *b = *(struct profile_function *const *)right;
    if (a->self.samples != b->self.samples)
        return a->self.samples > b->self.samples ? -1 : 1;
    if (a->total.samples != b->total.samples)
        return a->total.samples > b->total.samples ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->module_path, b->module_path);
}

void tree_finish(struct profile_builder *builder)
{
    struct profile *profile = builder->profile;
    list_nodes(builder);
    for (size_t i = profile->nodes.count; i-- > 0;)
        sum_node(builder, (struct tree_node *)profile->nodes.items[i]);
    for (struct tree_function *at = builder->functions; at; at = at->hh.next) {
        *array_push(&profile->functions) = &at->public;
        shares_finish(&at->public.callers);
        shares_add(&profile->modules, at->public.module, &at->public.self);
        if (strcmp(at->public.module, FUNCTION_NO_STACK) == 0)
            profile->without_stack += at->public.self.samples;
        if (strcmp(at->public.module, FUNCTION_CUT) == 0)
            profile->cut += at->public.total.samples;
    }
    array_sort(&profile->functions, compare_functions);
    for (size_t i = 0; i < profile->functions.count; i++)
        profile->functions.items[i]->index = i;
    shares_finish(&profile->modules);
    shares_finish(&profile->callees);
    shares_finish(&profile->lines);

    HASH_CLEAR(hh, builder->nodes);
    HASH_CLEAR(hh, builder->functions);
    free(builder->function_of);
    for (size_t i = 0; i < COUNT_OF(builder->node_of); i++)
        free(builder->node_of[i]);
}
