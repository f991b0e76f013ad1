#include "record/stacks/code_table.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "common/clock.h"

enum { MOST_WARNINGS = 3, SAMPLES_WORTH_A_WARNING = 10, MOST_UNNAMED_JIT = 1 << 16 };

#define NAME_OF_UNKNOWN "[unknown]"

struct unnamed_jit {
    uint64_t address;
    uint32_t function;
    UT_hash_handle hh;
};

struct code_module {
    struct code_module *older; /* with the same path */
    struct module_path *path;
    struct code_origin origin;
    uint64_t version;
    uint64_t checked_at; /* a wall time at which the file was still this one */
    bool has_hung;       /* so it is not tried again */
    bool lacks_lines;    /* reading them has failed */
    const char *fault;   /* why it has no names, or NULL */
    uint64_t samples_without_names;
    struct unnamed_jit *unnamed;
};

/* The journal knows a module by its path alone. */
struct module_path {
    char *text;
    uint32_t id; /* 0 until the journal has it */
    struct code_module *newest;
    UT_hash_handle hh;
};

struct known_site {
    struct site_key {
        const struct code_module *module;
        uint64_t offset;
    } key;
    struct code_site site;
    UT_hash_handle hh;
    struct rule_step steps[];
};

struct known_function {
    struct function_identity {
        const struct module_path *module;
        const char *name; /* this and the next are of `texts`, so equal ones have one address */
        const char *file;
    } key;
    uint32_t id;
    UT_hash_handle hh;
};

static struct module_path *find_path(struct code_table *table, const char *text)
{
    struct module_path *path;
    HASH_FIND_STR(table->paths, text, path);
    if (!path) {
        path = xcalloc(1, sizeof *path);
        path->text = xstrdup(text);
        HASH_ADD_KEYPTR(hh, table->paths, path->text, strlen(text), path);
    }
    return path;
}

/* Returns NULL, or else why there is no answer. */
static const char *ask(struct code_table *table, const struct code_module *module,
                       struct symbols_question *question, struct symbols_answer *answer)
{
    question->origin = module->origin;
    question->version = module->version;
    snprintf(question->path, sizeof question->path, "%s", module->path->text);
    int error = symbols_ask(table->symbols, question, answer);
    if (error == -ETIMEDOUT)
        return "reading it took too long";
    if (error == -ECANCELED)
        return "it was not read";
    if (error || answer->state == CODE_DAMAGED)
        return "it is damaged, or no ELF file";
    if (answer->state == CODE_GONE)
        return "it was deleted or changed before it was read, or may not be read";
    return NULL;
}

static struct code_module *add_module(const struct code_module *model)
{
    struct code_module *module = xcalloc(1, sizeof *module);
    *module = *model;
    module->older = model->path->newest;
    model->path->newest = module;
    return module;
}

static struct code_module *module_of_file(struct code_table *table, struct code_module *found)
{
    struct code_module *newest = found->path->newest;
    bool has_same_inode = newest && newest->origin.inode == found->origin.inode;
    if (has_same_inode &&
        (newest->has_hung || (newest->origin.wall_time <= found->origin.wall_time &&
                              found->origin.wall_time < newest->checked_at)))
        return newest;

    struct symbols_question question = {.kind = ASK_HOLD};
    struct symbols_answer answer;
    found->checked_at = clock_read(CLOCK_REALTIME);
    found->fault = ask(table, found, &question, &answer);
    if (found->fault) {
        found->has_hung = !table->symbols->pid;
        found->checked_at = 0; /* the next process may have mapped what is there now */
        return has_same_inode && newest->fault ? newest : add_module(found);
    }
    found->version = answer.version;
    if (!has_same_inode || newest->version != found->version)
        return add_module(found);
    newest->checked_at = found->checked_at;
    return newest;
}

struct code_module *code_module_of(struct code_table *table, const struct code_origin *origin,
                                   const char *path)
{
    struct code_module found = {.path = find_path(table, path), .origin = *origin};
    if (origin->kind == ORIGIN_FILE)
        return module_of_file(table, &found);
    if (origin->kind == ORIGIN_VDSO && found.path->newest)
        return found.path->newest;
    return add_module(&found);
}

static uint32_t define_function(struct code_table *table, struct module_path *module,
                                const struct symbols_answer *answer)
{
    if (!module->id) {
        module->id = ++table->path_count;
        struct record_header header = {.type = RECORD_MODULE};
        channel_record(table->channel, &header, sizeof header,
                       (const char *[]){module->text, NULL});
    }
    struct record_function record = {
        .header = {.type = RECORD_FUNCTION, .flags = answer->is_unnamed ? FUNCTION_UNNAMED : 0},
        .module = module->id,
        .line = answer->function_line,
    };
    const char *texts[] = {answer->name, answer->symbol, answer->function_file, NULL};
    channel_record(table->channel, &record.header, sizeof record, texts);
    return ++table->function_count;
}

static const struct known_function *find_function(struct code_table *table,
                                                  struct module_path *module,
                                                  const struct symbols_answer *answer)
{
    struct function_identity key = {
        .module = module,
        .name = texts_keep(&table->texts, *answer->symbol ? answer->symbol : answer->name),
        .file = texts_keep(&table->texts, answer->function_file),
    };
    struct known_function *function;
    HASH_FIND_OR_ADD(table->functions, key, key, function); // NOLINT: the key is whole
    if (!function->id)
        function->id = define_function(table, module, answer);
    return function;
}

/* Each such address is a function of its own, until the perf map tells whose it is. */
static uint32_t find_unnamed_jit(struct code_table *table, struct code_module *module,
                                 uint64_t address, const struct symbols_answer *answer)
{
    struct unnamed_jit *unnamed;
    HASH_FIND_OR_ADD(module->unnamed, address, address, unnamed);
    if (!unnamed->function)
        unnamed->function = define_function(table, module->path, answer);
    return unnamed->function;
}

void code_module_end_jit(struct code_table *table, struct code_module *module)
{
    for (const struct unnamed_jit *each = module->unnamed; each; each = each->hh.next) {
        struct symbols_question question = {.kind = ASK_ADDRESS, .offset = each->address};
        struct symbols_answer answer;
        if (ask(table, module, &question, &answer) || answer.lacks_perf_map)
            break;
        struct record_function_name record = {.header.type = RECORD_FUNCTION_NAME,
                                              .function = each->function};
        if (!answer.is_unnamed)
            channel_record(table->channel, &record.header, sizeof record,
                           (const char *[]){answer.name, NULL});
    }
    HASH_FREE(module->unnamed, free);
}

/* Returns false if there is no answer. Bad debug information costs only the lines. */
static bool ask_address(struct code_table *table, struct code_module *module, uint64_t offset,
                        bool is_leaf, struct symbols_answer *answer)
{
    if (!module || module->fault)
        return false;
    struct symbols_question question = {.kind = ASK_ADDRESS, .offset = offset};
    if (!module->lacks_lines) {
        question.lines = is_leaf ? table->leaf_lines : LINES_AT_HAND;
        if (!ask(table, module, &question, answer))
            return true;
        module->lacks_lines = true;
    }
    question.lines = LINES_NONE;
    module->fault = ask(table, module, &question, answer);
    return !module->fault;
}

static struct known_site *add_site(struct code_table *table, struct code_module *module,
                                   uint64_t offset, bool is_leaf)
{
    struct module_path *path = module ? module->path : find_path(table, NAME_OF_UNKNOWN);
    struct symbols_answer answer;
    if (!ask_address(table, module, offset, is_leaf, &answer))
        answer = (struct symbols_answer){.is_unnamed = true};
    if (!*answer.name)
        snprintf(answer.name, sizeof answer.name, "%s", basename(path->text));

    size_t steps_size = answer.rule.step_count * sizeof *answer.rule.steps;
    struct known_site *known = xcalloc(1, sizeof *known + steps_size);
    memcpy(known->steps, answer.rule.steps, steps_size);
    known->key = (struct site_key){.module = module, .offset = offset};
    known->site = (struct code_site){
        .line = answer.line,
        .file = strcmp(answer.file, answer.function_file) == 0
                    ? ""
                    : texts_keep(&table->texts, answer.file),
        .rule = answer.rule.kind,
        .step_count = answer.rule.step_count,
        .steps = known->steps,
    };
    bool may_get_name = module && module->origin.kind == ORIGIN_JIT && answer.is_unnamed &&
                        HASH_COUNT(module->unnamed) < MOST_UNNAMED_JIT;
    if (may_get_name)
        known->site.function = find_unnamed_jit(table, module, offset, &answer);
    else
        known->site.function = find_function(table, path, &answer)->id;
    HASH_ADD(hh, table->sites, key, sizeof known->key, known);
    return known;
}

static void count_sample_without_names(struct code_table *table, struct code_module *module)
{
    if (++module->samples_without_names == SAMPLES_WORTH_A_WARNING &&
        table->warning_count++ < MOST_WARNINGS)
        channel_problem(table->channel, METRIHOST_WARNING, "stacks",
                        "the functions of %s have no names or callers: %s", module->path->text,
                        module->fault);
}

const struct code_site *code_site_at(struct code_table *table, struct code_module *module,
                                     uint64_t offset, bool is_leaf)
{
    struct site_key key = {.module = module, .offset = offset};
    struct known_site *known;
    HASH_FIND(hh, table->sites, &key, sizeof key, known); // NOLINT: the key is whole
    if (!known)
        known = add_site(table, module, offset, is_leaf);
    if (is_leaf && module && module->fault)
        count_sample_without_names(table, module);
    return &known->site;
}

size_t code_table_site_count(const struct code_table *table)
{
    return HASH_COUNT(table->sites);
}

void code_table_forget_sites(struct code_table *table)
{
    HASH_FREE(table->sites, free);
}

static void free_path(struct module_path *path)
{
    for (struct code_module *module = path->newest, *older; module; module = older) {
        older = module->older;
        HASH_FREE(module->unnamed, free);
        free(module);
    }
    free(path->text);
    free(path);
}

void code_table_free(struct code_table *table)
{
    code_table_forget_sites(table);
    HASH_FREE(table->functions, free);
    texts_free(&table->texts);
    HASH_FREE(table->paths, free_path);
}
