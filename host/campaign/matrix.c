#include "campaign/matrix.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/quantity.h"
#include "campaign/knobs.h"
#include "campaign/script.h"
#include "campaign/template.h"
#include "common/fail.h"

/* A few lines with aliases and placeholders can stand for gigabytes. */
enum { MOST_BYTES = 16 << 20 };

/* The configurations of one variant follow each other, with the last parameter changing fastest. */
struct variant_layout {
    size_t first;
    size_t *strides; /* by parameter; 0 for one that the variant does not use */
};

struct expansion {
    const struct matrix *matrix;
    struct plan *plan;
    struct bindings bindings;
    struct variant_layout *layouts; /* by variant */
    ARRAY(const char *) scripts;    /* by configuration */
    struct strings keys, variants;  /* the parameters and then "command"; and the latter's values */
    bool needs_shell;
    size_t bytes;
};

int matrix_blame(int error, size_t line)
{
    return error && line ? fail_context(error, "line %zu", line) : error;
}

int matrix_refuse(size_t line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return matrix_blame(fail(EINVAL, "%s", text), line);
}

struct given *matrix_field(struct variant *variant, const char *key)
{
    const struct {
        const char *key;
        struct given *field;
    } fields[] = {{"name", &variant->name},         {"command", &variant->command},
                  {"prepare", &variant->prepare},   {"cleanup", &variant->cleanup},
                  {"launcher", &variant->launcher}, {"server", &variant->server},
                  {"ready", &variant->ready}};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcmp(fields[i].key, key) == 0)
            return fields[i].field;
    return NULL;
}

int matrix_refuse_unknown(const char *what, const char *word, const struct strings *known)
{
    const char *meant = text_suggest(word, known);
    if (meant)
        return fail(EINVAL, "unknown %s '%s'; did you mean '%s'?", what, word, meant);
    AUTO_FREE char *all = strings_join(known, ", ");
    return fail(EINVAL, "unknown %s '%s'; use one of: %.400s", what, word, all);
}

void matrix_free(struct matrix *matrix)
{
    free(matrix->common.environment.items);
    array_for_each (variant, &matrix->variants)
        free(variant->environment.items);
    array_for_each (parameter, &matrix->parameters)
        strings_free(&parameter->values);
    free(matrix->variants.items);
    free(matrix->parameters.items);
    free(matrix->baseline.items);
    array_for_each (exclusion, &matrix->exclusions)
        free(exclusion->values.items);
    free(matrix->exclusions.items);
}

static void expansion_free(struct expansion *expansion)
{
    for (size_t i = 0; i < expansion->matrix->variants.count; i++)
        free(expansion->layouts[i].strides);
    strings_free(&expansion->keys);
    strings_free(&expansion->variants);
    free(expansion->scripts.items);
    free(expansion->layouts);
    free(expansion->bindings.items);
}

static struct bindings *bindings_of(struct expansion *expansion)
{
    return expansion->matrix->has_placeholders ? &expansion->bindings : NULL;
}

/* A YAML block ends in a newline, which would make a shell necessary. */
static char *trimmed(const char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]) &&
           (length == 1 || text[length - 2] != '\\'))
        length--;
    return xstrndup(text, length);
}

static int spend(struct expansion *expansion, const char *text)
{
    expansion->bytes += strlen(text) + 64;
    if (expansion->bytes > MOST_BYTES)
        return fail(E2BIG, "the configurations come to over %d MiB of text; split the campaign",
                    MOST_BYTES >> 20);
    return 0;
}

static int fill_script(struct expansion *expansion, struct given given, const char **script)
{
    AUTO_FREE char *template = trimmed(or_empty(given.text)), *filled = NULL, *checked = NULL;
    if (!*template)
        return 0;
    int error = template_script(template, bindings_of(expansion), &filled);
    if (!error)
        error = script_with_checks(filled, FAILURE_STOPS, &checked);
    if (!error)
        error = spend(expansion, filled);
    *script = texts_keep(&expansion->plan->texts, filled);
    return matrix_blame(error, given.line);
}

static bool assigns(const struct assignments *assignments, const char *name)
{
    array_for_each (assignment, assignments)
        if (strcmp(assignment->name.text, name) == 0)
            return true;
    return false;
}

static int fill_environment(struct expansion *expansion, const struct assignments *assignments,
                            const struct assignments *overrides, struct strings *environment)
{
    array_for_each (assignment, assignments) {
        if (assigns(overrides, assignment->name.text))
            continue;
        AUTO_FREE char *value = NULL;
        int error = template_text(assignment->value.text, bindings_of(expansion), &value);
        if (!error)
            error = spend(expansion,
                          strings_format(environment, "%s=%s", assignment->name.text, value));
        if (error)
            return matrix_blame(error, assignment->value.line);
    }
    return 0;
}

static struct given own_or_common(struct given own, struct given common)
{
    return own.text ? own : common;
}

/* The program, and the script too if the program is an interpreter. */
static void note_programs(struct plan *plan, const struct strings *words)
{
    size_t first = 0;
    while (first < words->count && strchr(words->items[first], '='))
        first++;
    for (size_t i = first; i < words->count && i < first + 2; i++) {
        strings_add_once(&plan->programs, words->items[i]);
        if (!text_matches(basename(words->items[i]),
                          "@(?(ba|da|z)sh|python*|perl|ruby|node|julia|Rscript)"))
            break;
    }
}

static bool any_value_needs_quotes(const struct expansion *expansion)
{
    array_for_each (binding, &expansion->bindings)
        if (binding->used && !template_is_plain(binding->value))
            return true;
    return false;
}

static bool any_has_server(const struct matrix *matrix)
{
    array_for_each (variant, &matrix->variants)
        if (variant->server.text)
            return true;
    return false;
}

/* `ready` is a port if it is a number, and else a command. */
static int fill_server(struct expansion *expansion, struct given server, struct given ready,
                       struct configuration *made)
{
    int error = fill_script(expansion, server, &made->server);
    if (!error && ready.text && !server.text && !any_has_server(expansion->matrix))
        return matrix_refuse(ready.line,
                             "there is 'ready' but no 'server'; add that, or remove it");
    if (error || !made->server)
        return error;
    AUTO_FREE char *text = NULL;
    if ((error = template_text(or_empty(ready.text), bindings_of(expansion), &text)))
        return matrix_blame(error, ready.line);
    if (!text_matches(text, "*[![:space:]]*"))
        return matrix_refuse(server.line, "a server needs 'ready': its port on localhost, or a "
                                          "command that succeeds once it serves");
    if (text_matches(text, "@(*://*|+([![:space:]]):+([0-9]))") && !strchr(text, ' '))
        return matrix_refuse(ready.line,
                             "'ready' takes the port alone, or a command such as "
                             "'curl -sf %.80s'",
                             text);
    if (text[strspn(text, "0123456789")])
        return fill_script(expansion, ready, &made->ready);
    uint64_t port = 0;
    error = parse_count(text, 1, UINT16_MAX, &port);
    made->port = (uint16_t)port;
    return matrix_blame(error, ready.line);
}

/* Adds a configuration with the values that are bound now. */
static int add_configuration(struct expansion *expansion, const struct variant *variant)
{
    const struct variant *common = &expansion->matrix->common;
    struct configuration *made = array_push(&expansion->plan->configurations);
    AUTO_FREE char *command = trimmed(variant->command.text), *shown = NULL;
    if (!*command)
        return matrix_refuse(variant->command.line, "a command is empty");
    if (text_matches(command, "*[!\\\\&]&"))
        return matrix_refuse(variant->command.line,
                             "'%.80s' ends in &, so a run would be over before the work "
                             "is; add 'wait'",
                             command);
    int error = fill_script(expansion, variant->command, array_push(&expansion->scripts));
    if (error)
        return error;
    error = template_text(command, bindings_of(expansion), &shown);
    if (error || (error = spend(expansion, shown)))
        return matrix_blame(error, variant->command.line);
    bool is_words = template_words(command, bindings_of(expansion), &made->words);
    expansion->needs_shell |= !is_words;
    if (!any_value_needs_quotes(expansion))
        made->command = texts_keep(&expansion->plan->texts, shown);
    else if (is_words)
        made->command = texts_take(&expansion->plan->texts, template_quote(&made->words));
    else
        made->command = *array_last(&expansion->scripts);
    note_programs(expansion->plan, &made->words);

    struct given prepare = own_or_common(variant->prepare, common->prepare);
    struct given cleanup = own_or_common(variant->cleanup, common->cleanup);
    struct given launcher = own_or_common(variant->launcher, common->launcher);
    const struct assignments *own = &variant->environment, none = {0};
    if ((error = fill_script(expansion, prepare, &made->prepare)) ||
        (error = fill_script(expansion, cleanup, &made->cleanup)) ||
        (error = fill_script(expansion, launcher, &made->launcher)) ||
        (error = fill_server(expansion, own_or_common(variant->server, common->server),
                             own_or_common(variant->ready, common->ready), made)) ||
        (error = fill_environment(expansion, &common->environment, own, &made->environment)))
        return error;
    return fill_environment(expansion, own, &none, &made->environment);
}

static int name_last_configuration(struct expansion *expansion, const struct variant *variant)
{
    struct plan *plan = expansion->plan;
    struct configuration *made = array_last(&plan->configurations);
    CLEANUP(strings_free) struct strings parts = {0};
    AUTO_FREE char *command = trimmed(variant->command.text);
    if (variant->name.text || expansion->matrix->variants.count > 1)
        strings_add(&parts, variant->name.text ? variant->name.text : command);
    for (size_t i = 0; i < expansion->bindings.count; i++) {
        const struct parameter *parameter = &expansion->matrix->parameters.items[i];
        struct binding *binding = &expansion->bindings.items[i];
        if (parameter->is_knob)
            strings_add(&made->knobs, binding->name);
        binding->used |= parameter->is_knob;
        if (binding->used)
            facts_add(&made->parameters, &plan->texts, binding->name, binding->value);
        /* A setting of the machine that is held fixed tells no configuration from another. */
        if (binding->used && (!parameter->is_knob || parameter->values.count > 1))
            strings_format(&parts, "%s=%s", binding->name, binding->value);
    }
    AUTO_FREE char *joined = strings_join(&parts, " ");
    const char *name = texts_take(&plan->texts, text_as_utf8(parts.count ? joined : command));
    while (plan_find(plan, name))
        name = texts_format(&plan->texts, "%s #%zu", name, plan->configurations.count);
    made->name = name;
    return matrix_blame(spend(expansion, name), variant->command.line);
}

static size_t value_index(const struct matrix *matrix, const struct variant_layout *layout,
                          size_t parameter, size_t configuration)
{
    size_t stride = layout->strides[parameter];
    if (!stride)
        return 0;
    return (configuration - layout->first) / stride %
           matrix->parameters.items[parameter].values.count;
}

/* The first configuration has every parameter's first value, and shows which are used. */
static int expand_variant(struct expansion *expansion, size_t index)
{
    const struct matrix *matrix = expansion->matrix;
    const struct variant *variant = &matrix->variants.items[index];
    struct variant_layout *layout = &expansion->layouts[index];
    size_t parameters = matrix->parameters.count;
    layout->first = expansion->plan->configurations.count;
    layout->strides = xcalloc(parameters + 1, sizeof(size_t));

    for (size_t made = 0, count = 1; made < count; made++) {
        for (size_t i = 0; i < parameters; i++) {
            const struct parameter *parameter = &matrix->parameters.items[i];
            size_t value = value_index(matrix, layout, i, layout->first + made);
            expansion->bindings.items[i] =
                (struct binding){parameter->name.text, parameter->values.items[value]};
        }
        int error = add_configuration(expansion, variant);
        if (!error)
            error = name_last_configuration(expansion, variant);
        if (error)
            return error;
        for (size_t i = parameters; made == 0 && i-- > 0 && count <= PLAN_MOST_CONFIGURATIONS;) {
            if (expansion->bindings.items[i].used) {
                layout->strides[i] = count;
                count *= matrix->parameters.items[i].values.count;
            }
        }
        if (layout->first + count > PLAN_MOST_CONFIGURATIONS)
            return matrix_blame(fail(E2BIG,
                                     "this makes over %d configurations; list fewer values, or "
                                     "split the campaign",
                                     PLAN_MOST_CONFIGURATIONS),
                                variant->command.line);
    }
    return 0;
}

/* Otherwise several configurations would be the same, under different names. */
static int check_all_used(const struct expansion *expansion)
{
    const struct matrix *matrix = expansion->matrix;
    for (size_t i = 0; i < matrix->parameters.count; i++) {
        bool used = false;
        for (size_t variant = 0; variant < matrix->variants.count; variant++)
            used |= expansion->layouts[variant].strides[i] > 0;
        struct given name = matrix->parameters.items[i].name;
        if (!used && knob_exists(name.text))
            return matrix_refuse(name.line,
                                 "nothing uses the parameter '%s'; to set the "
                                 "machine's own, list it under 'machine'",
                                 name.text);
        if (!used)
            return matrix_refuse(name.line,
                                 "nothing uses the parameter '%s'; write {%s} in a command or "
                                 "under 'environment'",
                                 name.text, name.text);
    }
    return 0;
}

/* Sets the indexes in `keys` and among that key's values. `what` is the word for the value. */
static int look_up(const struct expansion *expansion, const struct assignment *assignment,
                   const char *what, size_t *key, size_t *value)
{
    const struct matrix *matrix = expansion->matrix;
    struct given name = assignment->name, given = assignment->value;
    *key = strings_find(&expansion->keys, name.text);
    if (*key == expansion->keys.count)
        return matrix_blame(matrix_refuse_unknown("parameter", name.text, &expansion->keys),
                            name.line);
    const struct strings *values = *key < matrix->parameters.count
                                       ? &matrix->parameters.items[*key].values
                                       : &expansion->variants;
    *value = strings_find(values, given.text);
    if (*value == values->count)
        return matrix_blame(matrix_refuse_unknown(what, given.text, values), given.line);
    return 0;
}

/* The value that the baseline has for each parameter, and then its variant; -1 for "the same". */
static int resolve_baseline(const struct expansion *expansion, ptrdiff_t *fixed)
{
    const struct matrix *matrix = expansion->matrix;
    size_t parameters = matrix->parameters.count, key = 0, value = 0;
    for (size_t i = 0; i <= parameters; i++)
        fixed[i] = -1;
    /* By default it is the first command, or else the first value of a parameter with several. */
    while (key < parameters &&
           (matrix->variants.count > 1 || matrix->parameters.items[key].values.count == 1))
        key++;
    if (!matrix->baseline.count)
        fixed[key] = 0;
    array_for_each (assignment, &matrix->baseline) {
        int error = look_up(expansion, assignment, "baseline", &key, &value);
        if (error)
            return error;
        fixed[key] = (ptrdiff_t)value;
    }
    return 0;
}

/* Each is compared with the one that has the baseline's values and is otherwise alike. */
static int assign_baselines(struct expansion *expansion)
{
    const struct matrix *matrix = expansion->matrix;
    size_t parameters = matrix->parameters.count, variant = 0;
    AUTO_FREE ptrdiff_t *fixed = xcalloc(parameters + 1, sizeof *fixed);
    int error = resolve_baseline(expansion, fixed);
    for (size_t index = 0; !error && index < expansion->plan->configurations.count; index++) {
        if (variant + 1 < matrix->variants.count && expansion->layouts[variant + 1].first == index)
            variant++;
        const struct variant_layout *own = &expansion->layouts[variant];
        const struct variant_layout *other =
            fixed[parameters] < 0 ? own : &expansion->layouts[fixed[parameters]];
        size_t baseline = other->first;
        for (size_t i = 0; i < parameters; i++)
            baseline += other->strides[i] *
                        (fixed[i] < 0 ? value_index(matrix, own, i, index) : (size_t)fixed[i]);
        expansion->plan->configurations.items[index].baseline = baseline;
    }
    return error;
}

/* The values of one name follow each other. */
static bool excludes(const struct exclusion *exclusion, const struct configuration *configuration,
                     const char *variant)
{
    const char *name = "";
    bool matches = true;
    array_for_each (given, &exclusion->values) {
        if (given->name.text != name) {
            if (!matches)
                return false;
            name = given->name.text;
            matches = false;
        }
        const char *value =
            strcmp(name, "command") == 0 ? variant : facts_text(&configuration->parameters, name);
        matches |= text_equals(value, given->value.text);
    }
    return matches;
}

/* One whose baseline is left out is compared with none. */
static int apply_exclusions(struct expansion *expansion)
{
    const struct matrix *matrix = expansion->matrix;
    array_for_each (exclusion, &matrix->exclusions)
        array_for_each (assignment, &exclusion->values)
            if (look_up(expansion, assignment, "value", &(size_t){0}, &(size_t){0}))
                return -EINVAL;
    struct configuration *all = expansion->plan->configurations.items;
    size_t count = expansion->plan->configurations.count, kept = 0;
    AUTO_FREE size_t *places = xcalloc(count, sizeof *places);
    for (size_t i = 0, variant = 0; i < count; i++) {
        if (variant + 1 < matrix->variants.count && expansion->layouts[variant + 1].first == i)
            variant++;
        bool is_out = false;
        array_for_each (exclusion, &matrix->exclusions)
            is_out = is_out || excludes(exclusion, &all[i], expansion->variants.items[variant]);
        places[i] = is_out ? SIZE_MAX : kept;
        if (is_out)
            configuration_free(&all[i]);
        else
            all[kept++] = all[i];
    }
    expansion->plan->configurations.count = kept;
    for (size_t i = 0; i < kept; i++)
        all[i].baseline = places[all[i].baseline] == SIZE_MAX ? i : places[all[i].baseline];
    return kept ? 0
                : matrix_refuse(matrix->exclusions.items->line,
                                "'exclude' leaves no configuration; exclude less");
}

int matrix_expand(const struct matrix *matrix, struct plan *plan)
{
    size_t parameters = matrix->parameters.count;
    CLEANUP(expansion_free)
    struct expansion expansion = {
        .matrix = matrix,
        .plan = plan,
        .bindings = {xcalloc(parameters + 1, sizeof(struct binding)), parameters},
        .layouts = xcalloc(matrix->variants.count, sizeof(struct variant_layout)),
    };
    array_for_each (parameter, &matrix->parameters)
        strings_add(&expansion.keys, parameter->name.text);
    strings_add(&expansion.keys, "command");
    array_for_each (variant, &matrix->variants)
        strings_add(&expansion.variants, own_or_common(variant->name, variant->command).text);
    int error = 0;
    for (size_t i = 0; !error && i < matrix->variants.count; i++)
        error = expand_variant(&expansion, i);
    if (!error)
        error = check_all_used(&expansion);
    if (!error)
        error = assign_baselines(&expansion);
    /* A shell's start-up is measured with the command, so all get one or none does. */
    for (size_t i = 0; !error && expansion.needs_shell && i < plan->configurations.count; i++) {
        strings_free(&plan->configurations.items[i].words);
        script_add_shell_call(&plan->configurations.items[i].words, expansion.scripts.items[i]);
    }
    if (!error)
        error = apply_exclusions(&expansion);
    if (error)
        return error;
    plan_group_by_idle(plan);
    return order_complete(plan);
}
