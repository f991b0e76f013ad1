#include "campaign/plan_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "campaign/document.h"
#include "campaign/matrix.h"
#include "campaign/template.h"

enum { MOST_PARAMETERS = 32, MOST_VARIABLES = 200, MOST_BYTES_READ = 4 * DOCUMENT_MOST_BYTES };

#define VARIANT_KEYS "command prepare cleanup launcher environment"

struct reader {
    yaml_document_t document;
    struct matrix matrix;
    struct plan *plan;
    struct strings placeholders; /* the text of those that YAML took for mappings */
    struct given output;
    size_t bytes; /* counted again for each alias */
};

typedef int read_pair(struct reader *reader, struct given key, yaml_node_t *value, void *into);

#define refuse(line, ...) matrix_blame(fail(EINVAL, __VA_ARGS__), line)

static size_t line_of(const yaml_node_t *node)
{
    return node->start_mark.line + 1;
}

static yaml_node_t *node_at(struct reader *reader, int index)
{
    return yaml_document_get_node(&reader->document, index);
}

/* The text of a scalar without quotes, or NULL. */
static const char *plain_text(const yaml_node_t *node)
{
    bool plain =
        node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    return plain ? (const char *)node->data.scalar.value : NULL;
}

static bool is_empty(const yaml_node_t *node)
{
    return plain_text(node) && !node->data.scalar.length;
}

/* To YAML, the {threads} of `OMP_NUM_THREADS: {threads}` is a mapping with one key and no value. */
static const char *bare_placeholder(struct reader *reader, const yaml_node_t *node)
{
    if (node->type != YAML_MAPPING_NODE || node->data.mapping.style != YAML_FLOW_MAPPING_STYLE)
        return NULL;
    const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
    if (node->data.mapping.pairs.top != pair + 1 || !is_empty(node_at(reader, pair->value)))
        return NULL;
    return plain_text(node_at(reader, pair->key));
}

static int read_text(struct reader *reader, const char *what, const yaml_node_t *node,
                     struct given *given)
{
    const char *placeholder = bare_placeholder(reader, node);
    *given = (struct given){"", line_of(node)};
    if (placeholder) {
        AUTO_FREE char *text = xasprintf("{%s}", placeholder);
        strings_add(&reader->placeholders, text);
        given->text = reader->placeholders.items[reader->placeholders.count - 1];
    } else if (node->type != YAML_SCALAR_NODE) {
        return refuse(given->line, "%s takes one value, not a %s", what,
                      node->type == YAML_SEQUENCE_NODE ? "list" : "mapping");
    } else if (is_empty(node)) {
        return refuse(given->line, "%s has no value; give one, or remove it", what);
    } else {
        given->text = (const char *)node->data.scalar.value;
    }
    reader->bytes += strlen(given->text) + 16;
    if (reader->bytes > MOST_BYTES_READ)
        return refuse(given->line, "its aliases come to over %d MiB; split the campaign",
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

static yaml_node_t *item_at(struct reader *reader, yaml_node_t *node, size_t index)
{
    if (node->type != YAML_SEQUENCE_NODE)
        return node;
    return node_at(reader, node->data.sequence.items.start[index]);
}

static int read_mapping(struct reader *reader, const char *what, const yaml_node_t *node,
                        read_pair *read, void *into)
{
    if (node->type != YAML_MAPPING_NODE)
        return refuse(line_of(node),
                      "%s takes lines of 'name: value', with a space after the colon", what);
    const yaml_node_pair_t *pairs = node->data.mapping.pairs.start;
    for (const yaml_node_pair_t *pair = pairs; pair < node->data.mapping.pairs.top; pair++) {
        struct given key;
        int error = read_text(reader, "a key", node_at(reader, pair->key), &key);
        if (!error && strcmp(key.text, "<<") == 0)
            return refuse(key.line, "merging with << is not supported; keys at the top of the file "
                                    "hold for all commands");
        for (const yaml_node_pair_t *earlier = pairs; !error && earlier < pair; earlier++) {
            const yaml_node_t *other = node_at(reader, earlier->key);
            if (other->type == YAML_SCALAR_NODE &&
                strcmp((const char *)other->data.scalar.value, key.text) == 0)
                return refuse(key.line, "'%s' was already given on line %zu; remove one", key.text,
                              line_of(other));
        }
        error = error ?: read(reader, key, node_at(reader, pair->value), into);
        if (error)
            return error;
    }
    return 0;
}

static int check_name(const char *what, struct given name)
{
    if (*name.text && !name.text[template_name_length(name.text)])
        return 0;
    return refuse(name.line,
                  "'%s' cannot name a %s; begin with a letter, and use only letters, "
                  "digits and _",
                  name.text, what);
}

static int read_assignment(struct reader *reader, struct given key, yaml_node_t *value, void *into)
{
    struct assignment *assignment = array_push((struct assignments *)into);
    assignment->name = key;
    return read_text(reader, key.text, value, &assignment->value);
}

static int read_variable(struct reader *reader, struct given key, yaml_node_t *value, void *into)
{
    if (((struct assignments *)into)->count == MOST_VARIABLES)
        return refuse(key.line, "there are over %d variables; set some in the shell",
                      MOST_VARIABLES);
    if (value->type == YAML_SEQUENCE_NODE)
        return refuse(key.line,
                      "%s takes one value; to try several, list them under 'parameters' "
                      "and write {NAME} here",
                      key.text);
    return check_name("variable", key) ?: read_assignment(reader, key, value, into);
}

static int read_parameter(struct reader *reader, struct given key, yaml_node_t *list, void *into)
{
    if (reader->matrix.parameters.count == MOST_PARAMETERS)
        return refuse(key.line, "there are over %d parameters; use fewer", MOST_PARAMETERS);
    if (strcmp(key.text, "command") == 0)
        return refuse(key.line,
                      "a parameter cannot be named 'command'; list those under 'commands'");
    if (item_count(list) == 0 || item_count(list) > PLAN_MOST_CONFIGURATIONS)
        return refuse(key.line, "%s has %zu values; list 1 to %d", key.text, item_count(list),
                      PLAN_MOST_CONFIGURATIONS);
    if (plain_text(list) && strchr(plain_text(list), ','))
        return refuse(key.line, "write [%s] for several values, or put one value in quotes",
                      plain_text(list));
    struct parameter *parameter = array_push(&reader->matrix.parameters);
    parameter->name = key;
    for (size_t i = 0; i < item_count(list); i++) {
        struct given value;
        int error = read_text(reader, key.text, item_at(reader, list, i), &value);
        if (error)
            return error;
        if (strings_contain(&parameter->values, value.text))
            return refuse(value.line, "%s has the value '%s' twice; remove one", key.text,
                          value.text);
        strings_add(&parameter->values, value.text);
    }
    return check_name("parameter", key);
}

/* Which of `known` a key stands for. Capitals, - and _ do not count: "warm-up" is "warmup". */
static int find_key(struct given key, const struct strings *known, const char **found)
{
    static const char *const usual_slips[][2] = {
        {"env", "environment"},  {"matrix", "parameters"}, {"params", "parameters"},
        {"repetitions", "runs"}, {"repeat", "runs"},       {"metrics", "events"},
        {"cmd", "command"},      {"conclude", "cleanup"},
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
            return refuse(key.line, "unknown key '%s'; did you mean '%s'?", key.text,
                          usual_slips[i][1]);
    return matrix_blame(matrix_refuse_unknown("key", key.text, known), key.line);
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

static int read_variant_key(struct reader *reader, const char *key, yaml_node_t *value,
                            struct variant *variant)
{
    if (strcmp(key, "environment") == 0)
        return read_mapping(reader, key, value, read_variable, &variant->environment);
    if (value->type == YAML_SEQUENCE_NODE)
        return refuse(line_of(value),
                      "%s takes one line, as typed into a shell; to compare several, list them "
                      "under 'commands'",
                      key);
    struct given *field = strcmp(key, "name") == 0      ? &variant->name
                          : strcmp(key, "command") == 0 ? &variant->command
                          : strcmp(key, "prepare") == 0 ? &variant->prepare
                          : strcmp(key, "cleanup") == 0 ? &variant->cleanup
                                                        : &variant->launcher;
    return read_text(reader, key, value, field);
}

static read_pair read_key;

static int read_variant(struct reader *reader, struct given name, yaml_node_t *value, void *into)
{
    if (reader->matrix.variants.count == PLAN_MOST_CONFIGURATIONS)
        return refuse(line_of(value), "there are over %d commands; split the campaign",
                      PLAN_MOST_CONFIGURATIONS);
    CLEANUP(keys_free) struct keys keys = {.variant = array_push(&reader->matrix.variants)};
    keys.variant->name = name;
    if (value->type != YAML_MAPPING_NODE || bare_placeholder(reader, value))
        return read_text(reader, name.text ?: "a command", value, &keys.variant->command);
    strings_split(&keys.known, name.text ? VARIANT_KEYS : "name " VARIANT_KEYS, " ");
    return read_mapping(reader, "a command", value, read_key, &keys);
}

static int read_commands(struct reader *reader, yaml_node_t *value)
{
    if (value->type == YAML_MAPPING_NODE)
        return read_mapping(reader, "commands", value, read_variant, NULL);
    int error = 0;
    for (size_t i = 0; !error && i < item_count(value); i++)
        error = read_variant(reader, (struct given){0}, item_at(reader, value, i), NULL);
    return error;
}

static int read_baseline(struct reader *reader, yaml_node_t *value)
{
    struct assignments *baseline = &reader->matrix.baseline;
    if (value->type == YAML_MAPPING_NODE)
        return read_mapping(reader, "baseline", value, read_assignment, baseline);
    struct assignment *assignment = array_push(baseline);
    assignment->name = (struct given){"command", line_of(value)};
    return read_text(reader, "baseline", value, &assignment->value);
}

static int read_setting(struct reader *reader, const char *name, yaml_node_t *value)
{
    bool is_list = plan_setting_is_list(name);
    for (size_t i = 0; i < (is_list ? item_count(value) : 1); i++) {
        struct given given;
        int error = read_text(reader, name, is_list ? item_at(reader, value, i) : value, &given);
        if (error)
            return error;
        error = plan_set(reader->plan, name, given.text);
        if (error)
            return matrix_blame(fail_context(error, "%s", name), given.line);
    }
    return 0;
}

static int read_key(struct reader *reader, struct given key, yaml_node_t *value, void *into)
{
    struct keys *keys = into;
    const char *name = "";
    int error = find_key(key, &keys->known, &name);
    if (error)
        return error;
    if (strings_contain(&keys->seen, name))
        return refuse(key.line, "'%s' was already given; remove one", name);
    strings_add(&keys->seen, name);

    if (strcmp(name, "commands") == 0)
        return read_commands(reader, value);
    if (strcmp(name, "parameters") == 0)
        return read_mapping(reader, name, value, read_parameter, NULL);
    if (strcmp(name, "baseline") == 0)
        return read_baseline(reader, value);
    if (strcmp(name, "output") == 0)
        return read_text(reader, name, value, &reader->output);
    if (strcmp(name, "format") == 0) {
        struct given format;
        error = read_text(reader, name, value, &format);
        if (!error && strcmp(format.text, "1") != 0)
            return refuse(key.line, "this metrihost reads format 1, not '%s'", format.text);
        return error;
    }
    if (plan_has_setting(name))
        return read_setting(reader, name, value);
    return read_variant_key(reader, name, value, keys->variant);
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
            return refuse(variant->name.line, "there is no command; add 'command: ./program'");
    }
    if (matrix->common.command.text && !common_used)
        return refuse(matrix->common.command.line,
                      "this command would never run; move it under 'commands'");
    return 0;
}

/* Setup belongs to no configuration, so a placeholder there would stay as it is. */
static int check_setup(const struct reader *reader)
{
    array_for_each (parameter, &reader->matrix.parameters) {
        AUTO_FREE char *placeholder = xasprintf("{%s}", parameter->name.text);
        const char *setup = reader->plan->setup, *found = setup ? strstr(setup, placeholder) : NULL;
        if (found && (found == setup || found[-1] != '$'))
            return refuse(parameter->name.line,
                          "setup runs once for all configurations and cannot use %s; use 'prepare'",
                          placeholder);
    }
    return 0;
}

int plan_file_parse(const char *bytes, size_t size, struct plan *plan, char **output)
{
    struct reader reader = {.plan = plan, .matrix.has_placeholders = true};
    int error = document_load(bytes, size, &reader.document);
    if (error)
        return error;
    CLEANUP(keys_free) struct keys keys = {.variant = &reader.matrix.common};
    strings_split(&keys.known, VARIANT_KEYS " commands parameters baseline output format", " ");
    plan_setting_names(&keys.known);

    error = read_mapping(&reader, "a campaign file", yaml_document_get_root_node(&reader.document),
                         read_key, &keys);
    error = error ?: complete_variants(&reader.matrix);
    error = error ?: check_setup(&reader);
    error = error ?: matrix_expand(&reader.matrix, plan);
    if (!error && reader.output.text)
        *output = xstrdup(reader.output.text);
    matrix_free(&reader.matrix);
    strings_free(&reader.placeholders);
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
