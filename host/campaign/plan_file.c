#include "campaign/plan.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "campaign/document.h"
#include "campaign/knobs.h"
#include "campaign/matrix.h"
#include "campaign/script.h"
#include "campaign/template.h"
#include "common/fail.h"

enum {
    DEEPEST_MERGE = 8,
    MOST_PAIRS = 2000,
    MOST_PARAMETERS = 32,
    MOST_VARIABLES = 200,
    MOST_BYTES_READ = 4 * DOCUMENT_MOST_BYTES
};

#define CURLY_QUOTE_FIRST "@(\u201c|\u201d|\u201e|\u2018|\u2019|\u00ab)*"
#define VARIANT_KEYS "command prepare cleanup launcher environment server ready"

struct plan_reader {
    yaml_document_t document;
    struct matrix matrix;
    struct plan *plan;
    struct texts *texts; /* that the matrix uses, and the document does not have as they are */
    struct given output;
    size_t bytes; /* counted again for each alias */
};

typedef int read_pair(struct plan_reader *reader, struct given key, yaml_node_t *value, void *into);

static size_t line_of(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

static yaml_node_t *node_at(struct plan_reader *reader, int index)
{
    return yaml_document_get_node(&reader->document, index);
}

static bool is_empty(const yaml_node_t *node)
{
    return document_plain_text(node) && !node->data.scalar.length;
}

/* To YAML, the {threads} of `OMP_NUM_THREADS: {threads}` is a mapping with one key and no value. */
static const char *bare_placeholder(struct plan_reader *reader, const yaml_node_t *node)
{
    if (node->type != YAML_MAPPING_NODE || node->data.mapping.style != YAML_FLOW_MAPPING_STYLE)
        return NULL;
    const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
    if (node->data.mapping.pairs.top != pair + 1 || !is_empty(node_at(reader, pair->value)))
        return NULL;
    return document_plain_text(node_at(reader, pair->key));
}

static int read_text(struct plan_reader *reader, const char *what, const yaml_node_t *node,
                     struct given *given)
{
    const char *placeholder = bare_placeholder(reader, node);
    *given = (struct given){"", line_of(node)};
    if (placeholder) {
        given->text = texts_format(&reader->texts, "{%s}", placeholder);
    } else if (node->type != YAML_SCALAR_NODE) {
        return matrix_refuse(given->line, "%s takes one value, not a %s", what,
                             node->type == YAML_SEQUENCE_NODE ? "list" : "mapping");
    } else if (is_empty(node)) {
        return matrix_refuse(given->line, "%s has no value; give one, or remove it", what);
    } else if (text_matches(or_empty(document_plain_text(node)), CURLY_QUOTE_FIRST)) {
        return matrix_refuse(given->line, "%.60s has curly quotes; type plain ones, \" or '",
                             document_plain_text(node));
    } else {
        given->text = (const char *)node->data.scalar.value;
    }
    reader->bytes += strlen(given->text) + 16;
    if (reader->bytes > MOST_BYTES_READ)
        return matrix_refuse(given->line, "its aliases come to over %d MiB; split the campaign",
                             MOST_BYTES_READ >> 20);
    return 0;
}

/* A single value counts as a list of one. */
static size_t item_count(const yaml_node_t *node)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return 1;
    return (size_t)(node->data.sequence.items.top - node->data.sequence.items.start);
}

static yaml_node_t *item_at(struct plan_reader *reader, yaml_node_t *node, size_t index)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return node;
    return node_at(reader, node->data.sequence.items.start[index]);
}

struct pairs {
    yaml_node_pair_t *items;
    size_t count;
};

static const char *key_of(struct plan_reader *reader, const yaml_node_pair_t *pair)
{
    const yaml_node_t *key = node_at(reader, pair->key);
    return key->type == YAML_SCALAR_NODE ? (const char *)key->data.scalar.value : "";
}

static const yaml_node_pair_t *find_pair(struct plan_reader *reader, const struct pairs *pairs,
                                         const char *key)
{
    array_for_each (pair, pairs)
        if (*key && strcmp(key_of(reader, pair), key) == 0)
            return pair;
    return NULL;
}

/* With those of `<<: *other`, as YAML 1.1 has it: the first to give a key wins. */
static int collect_pairs(struct plan_reader *reader, const yaml_node_t *node, size_t depth,
                         struct pairs *pairs)
{
    yaml_node_t *merged = NULL;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const char *key = key_of(reader, pair);
        const yaml_node_pair_t *earlier = find_pair(reader, pairs, key);
        size_t line = line_of(node_at(reader, pair->key));
        if (strcmp(key, "<<") == 0 && merged)
            return matrix_refuse(line, "<< was already given; write <<: [*one, *other]");
        if (earlier && depth == 0)
            return matrix_refuse(line, "'%s' was already given on line %zu; remove one", key,
                                 line_of(node_at(reader, earlier->key)));
        if (pairs->count == MOST_PAIRS)
            return matrix_refuse(line, "there are over %d keys; split the campaign", MOST_PAIRS);
        if (strcmp(key, "<<") == 0)
            merged = node_at(reader, pair->value);
        else if (!earlier)
            *array_push(pairs) = *pair;
        reader->bytes += 16 + pairs->count;
    }
    for (size_t i = 0; merged && i < item_count(merged); i++) {
        const yaml_node_t *other = item_at(reader, merged, i);
        if (other->type != YAML_MAPPING_NODE)
            return matrix_refuse(line_of(node),
                                 "<< takes the alias of a mapping, as in <<: *common");
        reader->bytes += 16;
        if (depth == DEEPEST_MERGE || reader->bytes > MOST_BYTES_READ)
            return matrix_refuse(line_of(node), "<< merges too much, or a mapping with itself");
        int error = collect_pairs(reader, other, depth + 1, pairs);
        if (error)
            return error;
    }
    return 0;
}

static int read_mapping(struct plan_reader *reader, const char *what, const yaml_node_t *node,
                        read_pair *read, void *into)
{
    if (node->type != YAML_MAPPING_NODE)
        return matrix_refuse(line_of(node),
                             "%s takes lines of 'name: value', with a space after the colon", what);
    struct pairs pairs = {0};
    int error = collect_pairs(reader, node, 0, &pairs);
    for (size_t i = 0; !error && i < pairs.count; i++) {
        struct given key;
        error = read_text(reader, "a key", node_at(reader, pairs.items[i].key), &key);
        if (!error)
            error = read(reader, key, node_at(reader, pairs.items[i].value), into);
    }
    free(pairs.items);
    return error;
}

/* As in a shell, quotes keep a ~ as it is. */
static int read_word(struct plan_reader *reader, const char *what, const yaml_node_t *node,
                     struct given *given)
{
    int error = read_text(reader, what, node, given);
    if (!error && document_plain_text(node) && *given->text == '~')
        given->text = texts_take(&reader->texts, template_expand_tilde(given->text));
    return error;
}

/* One command line, or a list of them to run in turn. */
static int read_script(struct plan_reader *reader, const char *what, yaml_node_t *node,
                       struct given *script)
{
    CLEANUP(strings_free) struct strings lines = {0};
    for (size_t i = 0; i < item_count(node); i++) {
        int error = read_text(reader, what, item_at(reader, node, i), script);
        if (error)
            return error;
        strings_add(&lines, script->text);
    }
    *script = (struct given){texts_take(&reader->texts, strings_join(&lines, "\n")), line_of(node)};
    return 0;
}

/* No shell reads this value. Nor do we expand it, which would store what may be a secret. */
static int refuse_variables(const yaml_node_t *node, struct given value, const char *remedy)
{
    if (node->type == YAML_SCALAR_NODE &&
        node->data.scalar.style == YAML_SINGLE_QUOTED_SCALAR_STYLE)
        return 0;
    for (const char *at = value.text; (at = strchr(at, '$'));) {
        at += at[1] == '{' ? 2 : 1;
        AUTO_FREE char *name = xstrndup(at, template_name_length(at));
        if (*name && getenv(name))
            return matrix_refuse(
                value.line, "$%s is not expanded here; %s, or keep it as text in 'single quotes'",
                name, remedy);
    }
    return 0;
}

static int check_name(const char *what, struct given name, size_t length)
{
    if (length && !name.text[length])
        return 0;
    return matrix_refuse(name.line,
                         "'%s' cannot name a %s; begin with a letter, and use only letters, "
                         "digits and _",
                         name.text, what);
}

static int read_assignment(struct plan_reader *reader, struct given key, yaml_node_t *value,
                           void *into)
{
    struct assignment *assignment = array_push((struct assignments *)into);
    assignment->name = key;
    return read_word(reader, key.text, value, &assignment->value);
}

static int read_variable(struct plan_reader *reader, struct given key, yaml_node_t *value,
                         void *into)
{
    if (((struct assignments *)into)->count == MOST_VARIABLES)
        return matrix_refuse(key.line, "there are over %d variables; set some in the shell",
                             MOST_VARIABLES);
    if (value->type == YAML_SEQUENCE_NODE)
        return matrix_refuse(key.line,
                             "%s takes one value; to try several, list them under 'parameters' "
                             "and write {NAME} here",
                             key.text);
    struct assignments *variables = into;
    int error = check_name("variable", key, template_name_length(key.text));
    if (!error)
        error = read_assignment(reader, key, value, variables);
    return error ? error
                 : refuse_variables(value, variables->items[variables->count - 1].value,
                                    "write NAME=VALUE before the command");
}

static int add_value(struct plan_reader *reader, struct parameter *parameter,
                     const yaml_node_t *node)
{
    const char *name = parameter->name.text;
    CLEANUP(strings_free) struct strings values = {0};
    struct given given;
    int error = read_word(reader, name, node, &given);
    if (error)
        return error;
    /* A shell's {1..4} looks like a placeholder to YAML. */
    const char *plain =
        node->type == YAML_SCALAR_NODE ? document_plain_text(node) : bare_placeholder(reader, node);
    int is_range = plain ? values_add_range(&values, plain, PLAN_MOST_CONFIGURATIONS) : 0;
    if (is_range < 0)
        return matrix_blame(is_range, given.line);
    if (!is_range)
        strings_add(&values, given.text);
    array_for_each (value, &values) {
        if (strings_contain(&parameter->values, *value))
            return matrix_refuse(given.line, "%s has the value '%s' twice; remove one", name,
                                 *value);
        if (parameter->values.count == PLAN_MOST_CONFIGURATIONS)
            return matrix_refuse(given.line, "%s has over %d values; list fewer", name,
                                 PLAN_MOST_CONFIGURATIONS);
        strings_add(&parameter->values, *value);
    }
    return 0;
}

static int read_parameter(struct plan_reader *reader, struct given key, yaml_node_t *list,
                          void *into)
{
    if (reader->matrix.parameters.count == MOST_PARAMETERS)
        return matrix_refuse(key.line, "there are over %d parameters; use fewer", MOST_PARAMETERS);
    array_for_each (other, &reader->matrix.parameters)
        if (strcmp(other->name.text, key.text) == 0)
            return matrix_refuse(key.line, "'%s' was already given on line %zu; remove one",
                                 key.text, other->name.line);
    if (strcmp(key.text, "command") == 0)
        return matrix_refuse(key.line,
                             "a parameter cannot be named 'command'; list those under 'commands'");
    if (item_count(list) == 0 || item_count(list) > PLAN_MOST_CONFIGURATIONS)
        return matrix_refuse(key.line, "%s has %zu values; list 1 to %d", key.text,
                             item_count(list), PLAN_MOST_CONFIGURATIONS);
    int error = matrix_blame(values_check(&reader->document, list), key.line);
    struct parameter *parameter = array_push(&reader->matrix.parameters);
    parameter->name = key;
    for (size_t i = 0; !error && i < item_count(list); i++)
        error = add_value(reader, parameter, item_at(reader, list, i));
    return error ? error : check_name("parameter", key, template_parameter_length(key.text));
}

/* Which of `known` a key stands for. Capitals, - and _ do not count: "warm-up" is "warmup". */
static int find_key(struct given key, const struct strings *known, const char **found)
{
    static const char *const usual_slips[][2] = {
        {"env", "environment"},       {"matrix", "parameters"}, {"params", "parameters"},
        {"repetitions", "runs"},      {"repeat", "runs"},       {"metrics", "events"},
        {"cmd", "command"},           {"conclude", "cleanup"},  {"meter", "meters"},
        {"captures", "capture"},      {"freq", "frequency"},    {"boost", "turbo"},
        {"power-limit", "power-cap"},
    };
    array_for_each (name, known) {
        const char *a = key.text, *b = *name;
        while (*(a += strspn(a, "-_")) && *(b += strspn(b, "-")) && !strncasecmp(a, b, 1))
            a++, b++;
        if (!*a && !*b) {
            *found = *name;
            return 0;
        }
    }
    for (size_t i = 0; i < COUNT_OF(usual_slips); i++)
        if (strcmp(key.text, usual_slips[i][0]) == 0 && strings_contain(known, usual_slips[i][1]))
            return matrix_refuse(key.line, "unknown key '%s'; did you mean '%s'?", key.text,
                                 usual_slips[i][1]);
    return matrix_blame(matrix_refuse_unknown("key", key.text, known), key.line);
}

static int read_knob(struct plan_reader *reader, struct given key, yaml_node_t *list, void *into)
{
    CLEANUP(strings_free) struct strings names = {0};
    knob_names(&names);
    const char *name = "";
    int error = find_key(key, &names, &name);
    if (error)
        return error;
    key.text = texts_keep(&reader->texts, name);
    if ((error = read_parameter(reader, key, list, NULL)))
        return error;
    struct parameter *knob = array_last(&reader->matrix.parameters);
    knob->is_knob = true;
    for (size_t i = 0; !error && i < knob->values.count; i++)
        error = knob_check_value(name, knob->values.items[i]);
    return matrix_blame(error, key.line);
}

static int read_excluded_values(struct plan_reader *reader, struct given key, yaml_node_t *list,
                                void *into)
{
    struct parameter excluded = {.name = key};
    int error =
        item_count(list) ? 0 : matrix_refuse(key.line, "%s has no values; list some", key.text);
    for (size_t i = 0; !error && i < item_count(list); i++)
        error = add_value(reader, &excluded, item_at(reader, list, i));
    array_for_each (value, &excluded.values)
        *array_push((struct assignments *)into) =
            (struct assignment){key, {texts_keep(&reader->texts, *value), key.line}};
    strings_free(&excluded.values);
    return error;
}

static int read_exclusions(struct plan_reader *reader, yaml_node_t *list)
{
    int error = 0;
    size_t values = 0;
    for (size_t i = 0; !error && i < item_count(list); i++) {
        const yaml_node_t *item = item_at(reader, list, i);
        struct exclusion *exclusion = array_push(&reader->matrix.exclusions);
        exclusion->line = line_of(item);
        error = read_mapping(reader, "exclude", item, read_excluded_values, &exclusion->values);
        if (!error && (values += exclusion->values.count + 1) > MOST_PAIRS)
            return matrix_refuse(exclusion->line, "exclude has over %d values; list fewer",
                                 MOST_PAIRS);
    }
    return error;
}

/* The keys that one mapping may have, and those that it had so far. */
struct keys {
    struct strings known, seen;
    struct variant *variant;
};

static void keys_free(struct keys *keys)
{
    strings_free(&keys->known);
    strings_free(&keys->seen);
}

static read_pair read_key;

static int read_variant(struct plan_reader *reader, struct given name, yaml_node_t *value,
                        void *into)
{
    if (reader->matrix.variants.count == PLAN_MOST_CONFIGURATIONS)
        return matrix_refuse(line_of(value), "there are over %d commands; split the campaign",
                             PLAN_MOST_CONFIGURATIONS);
    CLEANUP(keys_free) struct keys keys = {.variant = array_push(&reader->matrix.variants)};
    keys.variant->name = name;
    if (value->type != YAML_MAPPING_NODE || bare_placeholder(reader, value))
        return read_text(reader, name.text ? name.text : "a command", value,
                         &keys.variant->command);
    strings_split(&keys.known, name.text ? VARIANT_KEYS : "name " VARIANT_KEYS, " ");
    return read_mapping(reader, "a command", value, read_key, &keys);
}

static int read_commands(struct plan_reader *reader, yaml_node_t *value)
{
    if (value->type == YAML_MAPPING_NODE)
        return read_mapping(reader, "commands", value, read_variant, NULL);
    int error = 0;
    for (size_t i = 0; !error && i < item_count(value); i++)
        error = read_variant(reader, (struct given){0}, item_at(reader, value, i), NULL);
    return error;
}

static int read_baseline(struct plan_reader *reader, yaml_node_t *value)
{
    struct assignments *baseline = &reader->matrix.baseline;
    if (value->type == YAML_MAPPING_NODE)
        return read_mapping(reader, "baseline", value, read_assignment, baseline);
    struct assignment *assignment = array_push(baseline);
    assignment->name = (struct given){"command", line_of(value)};
    return read_text(reader, "baseline", value, &assignment->value);
}

static int read_output(struct plan_reader *reader, const yaml_node_t *value)
{
    int error = read_text(reader, "output", value, &reader->output);
    return error ? error
                 : refuse_variables(value, reader->output, "write ~ for your home, or give -o");
}

static int set(struct plan_reader *reader, const char *setting, struct given value)
{
    int error = plan_set(reader->plan, setting, value.text);
    return error ? matrix_blame(fail_context(error, "%s", setting), value.line) : 0;
}

static int read_definition(struct plan_reader *reader, struct given name, yaml_node_t *value,
                           void *setting)
{
    if (strchr(name.text, '='))
        return matrix_refuse(name.line,
                             "YAML takes the colon after '%.60s' for its own; put the whole "
                             "line in 'single quotes'",
                             name.text);
    struct given body;
    int error = read_text(reader, name.text, value, &body);
    if (error)
        return error;
    AUTO_FREE char *definition = xasprintf("%s=%s", name.text, body.text);
    return set(reader, setting, (struct given){definition, body.line});
}

static int read_common_script(struct plan_reader *reader, const char *setting, yaml_node_t *value)
{
    struct given script;
    AUTO_FREE char *checked = NULL;
    int error = read_script(reader, setting, value, &script);
    if (!error)
        error = matrix_blame(script_with_checks(script.text, FAILURE_STOPS, &checked), script.line);
    return error ? error : set(reader, setting, script);
}

static bool is_merged_anywhere(struct plan_reader *reader, const yaml_node_t *value)
{
    yaml_document_t *document = &reader->document;
    for (const yaml_node_t *node = document->nodes.start; node < document->nodes.top; node++) {
        if (node->type != YAML_MAPPING_NODE)
            continue;
        for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
             pair < node->data.mapping.pairs.top; pair++) {
            yaml_node_t *merged = node_at(reader, pair->value);
            for (size_t i = 0; strcmp(key_of(reader, pair), "<<") == 0 && i < item_count(merged);
                 i++)
                if (item_at(reader, merged, i) == value)
                    return true;
        }
    }
    return false;
}

/* An unknown key may be for the reader, or hold what others merge with <<. */
static bool may_be_ignored(struct plan_reader *reader, struct given key, const yaml_node_t *value)
{
    return text_matches_any_case(
               key.text, "@(description|title|name|comment?(s)|note?(s)|author?(s)|x-*|.*)") ||
           is_merged_anywhere(reader, value);
}

static int read_setting(struct plan_reader *reader, const char *name, yaml_node_t *value)
{
    if (text_matches(name, "@(setup|teardown)"))
        return read_common_script(reader, name, value);
    bool is_list = plan_setting_is_list(name);
    int error = 0;
    for (size_t i = 0; !error && i < (is_list ? item_count(value) : 1); i++) {
        const yaml_node_t *item = is_list ? item_at(reader, value, i) : value;
        struct given given;
        /* A definition is NAME=TEXT, or NAME: TEXT. */
        if (item->type == YAML_MAPPING_NODE && text_matches(name, "@(derive|capture)"))
            error = read_mapping(reader, name, item, read_definition, (void *)name);
        else if (!(error = read_text(reader, name, item, &given)))
            error = set(reader, name, given);
    }
    return error;
}

static int read_key(struct plan_reader *reader, struct given key, yaml_node_t *value, void *into)
{
    struct keys *keys = into;
    const char *name = "";
    int error = find_key(key, &keys->known, &name);
    if (error)
        return may_be_ignored(reader, key, value) ? 0 : error;
    if (strings_contain(&keys->seen, name))
        return matrix_refuse(key.line, "'%s' was already given; remove one", name);
    strings_add(&keys->seen, name);

    if (strcmp(name, "commands") == 0)
        return read_commands(reader, value);
    if (strcmp(name, "parameters") == 0)
        return read_mapping(reader, name, value, read_parameter, NULL);
    if (strcmp(name, "machine") == 0)
        return read_mapping(reader, name, value, read_knob, NULL);
    if (strcmp(name, "exclude") == 0)
        return read_exclusions(reader, value);
    if (strcmp(name, "baseline") == 0)
        return read_baseline(reader, value);
    if (strcmp(name, "output") == 0)
        return read_output(reader, value);
    if (strcmp(name, "format") == 0) {
        struct given format;
        error = read_text(reader, name, value, &format);
        if (!error && strcmp(format.text, "1") != 0)
            return matrix_refuse(key.line, "this metrihost reads format 1, not '%s'", format.text);
        return error;
    }
    if (plan_has_setting(name))
        return read_setting(reader, name, value);
    if (strcmp(name, "environment") == 0)
        return read_mapping(reader, name, value, read_variable, &keys->variant->environment);
    if (text_matches(name, "@(prepare|cleanup|server|ready)"))
        return read_script(reader, name, value, matrix_field(keys->variant, name));
    if (value->type == YAML_SEQUENCE_NODE)
        return matrix_refuse(
            line_of(value),
            "%s takes one line, as typed into a shell; to compare several, list them "
            "under 'commands'",
            name);
    return read_text(reader, name, value, matrix_field(keys->variant, name));
}

/* A command at the top serves the variants that differ only in what surrounds it. */
static int complete_variants(struct matrix *matrix)
{
    if (!matrix->variants.count)
        array_push(&matrix->variants);
    bool common_used = false;
    array_for_each (variant, &matrix->variants) {
        if (variant->command.text)
            continue;
        variant->command = matrix->common.command;
        common_used = true;
        if (!variant->command.text)
            return matrix_refuse(variant->name.line,
                                 "there is no command; add 'command: ./program'");
    }
    if (matrix->common.command.text && !common_used)
        return matrix_refuse(matrix->common.command.line,
                             "this command would never run; move it under 'commands'");
    return 0;
}

/* It belongs to no configuration, so a placeholder there would stay as it is. */
static int check_common_script(const struct plan_reader *reader, const char *script,
                               const char *key, const char *instead)
{
    array_for_each (parameter, &reader->matrix.parameters) {
        AUTO_FREE char *placeholder = xasprintf("{%s}", parameter->name.text);
        const char *found = script ? strstr(script, placeholder) : NULL;
        if (found && (found == script || found[-1] != '$'))
            return matrix_refuse(parameter->name.line,
                                 "%s runs once for all configurations and cannot use %s; use '%s'",
                                 key, placeholder, instead);
    }
    return 0;
}

int plan_file_parse(const char *bytes, size_t size, struct plan *plan, char **output)
{
    struct plan_reader reader = {.plan = plan, .matrix.has_placeholders = true};
    int error = document_load(bytes, size, &reader.document);
    if (error)
        return error;
    CLEANUP(keys_free) struct keys keys = {.variant = &reader.matrix.common};
    strings_split(&keys.known,
                  VARIANT_KEYS " commands parameters machine exclude baseline output format", " ");
    plan_setting_names(&keys.known);

    error = read_mapping(&reader, "a campaign file", yaml_document_get_root_node(&reader.document),
                         read_key, &keys);
    if (!error)
        error = complete_variants(&reader.matrix);
    if (!error)
        error = check_common_script(&reader, plan->setup, "setup", "prepare");
    if (!error)
        error = check_common_script(&reader, plan->teardown, "teardown", "cleanup");
    if (!error)
        error = matrix_expand(&reader.matrix, plan);
    if (!error && reader.output.text)
        *output = xstrdup(reader.output.text);
    matrix_free(&reader.matrix);
    texts_free(&reader.texts);
    yaml_document_delete(&reader.document);
    return error;
}

int plan_file_read(const char *path, struct plan *plan, char **output)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(errno, "cannot open %s: %m", path);
    AUTO_FREE char *bytes = xcalloc(DOCUMENT_MOST_BYTES + 1, 1);
    size_t size = fread(bytes, 1, DOCUMENT_MOST_BYTES + 1, file);
    int error = ferror(file) ? fail(errno, "%m") : plan_file_parse(bytes, size, plan, output);
    fclose(file);
    return error ? fail_context(error, "%s", path) : 0;
}
