/* Which commands of a script get a check of their status, and the text that does it. */
#include "campaign/script_checks.h"

#include <string.h>

#include "campaign/template.h"

#define SHELLS "?(*/)?(a|ba|da|k)sh"
/* Their status 1 is an answer, such as "no match", and not a failure. */
#define ANSWERING "?(*/)@(test|[[]|?(e|f|z|p)grep|rg|diff|cmp|expr|let|read|pkill|killall|pidof)"
#define NEVER_FAILING "@(:|true|break|continue|return|type|hash|which)"

/*
 * metrihost_check NAME HARMLESS passes on the status of the command before it. SIGPIPE (141) only
 * means that a reader such as `head` has had enough. A subshell tells the main shell by SIGURG,
 * which is ignored by default, and so harms nothing if that shell is gone. One line, so that the
 * shell's messages have the user's line numbers.
 */
#define PRELUDE                                                                                    \
    "metrihost_check() { set -- $? \"$@\"; case \" 0 141 $3 \" in *\" $1 \"*) return $1; esac; "   \
    "[ -z \"$2\" ] || echo \"$2 failed with status $1 (if it may, add '|| true')\" >&2; "          \
    "metrihost_status=$1; kill -s URG $$ 2>&-; %s $1; }; "                                         \
    "trap 'metrihost_status=${metrihost_status:-$(($? ? $? : 1))}; %s' URG; "
/* `wait` gives 127 for a job whose status was taken before. */
#define WAIT_FOR_EACH                                                                              \
    "for metrihost_job in ${metrihost_jobs-}; do wait $metrihost_job; "                            \
    "metrihost_check 'a background job' '127 " STOPPED "' || :; done; metrihost_jobs=; "
/* By SIGHUP, SIGINT and SIGTERM, with which a script ends its own background jobs. */
#define STOPPED "129 130 143"

struct edit {
    struct excerpt replaced;
    char *text;
    bool is_revocable; /* as a check is */
};

struct shell_function {
    struct excerpt name, body;
};

/* Of a function that the script defines. */
struct shell_function_call {
    const char *at;
    struct excerpt body;
};

static void add_edit(struct shell_checks *checks, struct edit edit, bool goes_first)
{
    struct edit *slot = array_push(&checks->edits);
    for (; slot > checks->edits.items; slot--) {
        const char *before = slot[-1].replaced.begin;
        if (before < edit.replaced.begin || (before == edit.replaced.begin && !goes_first))
            break;
        *slot = slot[-1];
    }
    *slot = edit;
}

void checks_replace(struct shell_checks *checks, const char *at, size_t length, const char *text)
{
    add_edit(checks, (struct edit){{at, at + length}, xstrdup(text), false}, false);
}

/* It goes around the edits so far that lie at the ends of `inside`. */
static void enclose(struct shell_checks *checks, struct excerpt inside, const char *open,
                    const char *close)
{
    add_edit(checks, (struct edit){{inside.begin, inside.begin}, xstrdup(open), true}, true);
    add_edit(checks, (struct edit){{inside.end, inside.end}, xstrdup(close), true}, false);
}

static void revoke_within(struct shell_checks *checks, struct excerpt within)
{
    size_t kept = 0;
    array_for_each (edit, &checks->edits) {
        const char *at = edit->replaced.begin;
        if (edit->is_revocable && at >= within.begin && at <= within.end)
            free(edit->text);
        else
            checks->edits.items[kept++] = *edit;
    }
    checks->edits.count = kept;
}

static char *text_of(struct excerpt span)
{
    return xstrndup(span.begin ? span.begin : "", (size_t)(span.end - span.begin));
}

static bool span_matches(struct excerpt span, const char *pattern)
{
    AUTO_FREE char *text = text_of(span);
    return text_matches(text, pattern);
}

static bool has_plain_name(const struct shell_command *command)
{
    return span_matches(command->name, "+([[:alnum:]_./+-])");
}

static char *check_for(const struct shell_command *command, bool in_background)
{
    AUTO_FREE char *name = text_of(command->name);
    return xasprintf("metrihost_check '%s' '%s %s'", has_plain_name(command) ? name : "a command",
                     command->harmless, in_background ? STOPPED : "");
}

void checks_add(struct shell_checks *checks, const struct shell_command *command,
                bool in_background)
{
    if (!command->is_checked)
        return;
    AUTO_FREE char *check = check_for(command, in_background);
    AUTO_FREE char *close = xasprintf("; %s; }", check);
    enclose(checks, command->span, "{ ", close);
}

void checks_leave_to_script(struct shell_checks *checks, struct excerpt span)
{
    revoke_within(checks, span);
    array_for_each (call, &checks->calls)
        if (call->at >= span.begin && call->at <= span.end)
            revoke_within(checks, call->body);
}

static void check_inner_script(struct shell_checks *checks, struct excerpt word)
{
    if (!span_matches(word, "'*'") && !span_matches(word, "\"*\""))
        return;
    AUTO_FREE char *script = text_of((struct excerpt){word.begin + 1, word.end - 1});
    CLEANUP(strings_free) struct strings checked = {0};
    AUTO_FREE char *text = NULL;
    if (strpbrk(script, *word.begin == '"' ? "\"$`\\" : "'") ||
        script_with_checks(script, checks->on_failure, &text))
        return;
    strings_add(&checked, text);
    add_edit(checks, (struct edit){word, template_quote(&checked), true}, false);
}

void checks_note_test(struct shell_checks *checks, struct excerpt test)
{
    if (span_matches(test, "*$\\?*"))
        revoke_within(checks, checks->previous);
}

void checks_note_function(struct shell_checks *checks, struct excerpt name, struct excerpt body)
{
    *array_push(&checks->functions) = (struct shell_function){name, body};
}

static void note_call(struct shell_checks *checks, struct excerpt name)
{
    size_t length = (size_t)(name.end - name.begin);
    array_for_each (function, &checks->functions) {
        if (length && function->name.begin + length == function->name.end &&
            memcmp(function->name.begin, name.begin, length) == 0) {
            *array_push(&checks->calls) = (struct shell_function_call){name.begin, function->body};
            return;
        }
    }
}

void checks_classify(struct shell_checks *checks, struct shell_command *command,
                     struct excerpt first, struct excerpt second)
{
    struct excerpt name = command->name;
    if (!name.begin || span_matches(name, "@(test|[[])"))
        checks_note_test(checks, command->span);
    if (!name.begin)
        return;
    note_call(checks, name);
    if (span_matches(name, SHELLS) && span_matches(first, "-c") && second.begin)
        check_inner_script(checks, second);
    if (span_matches(name, "exit")) {
        /* No check after it would be reached, and the status of a subshell can go unheard. */
        if (first.begin)
            enclose(checks, command->span, "{ ( ", " ); metrihost_check '' ''; exit; }");
        return;
    }
    if (span_matches(name, "wait") && !first.begin && checks->uses_job_ids)
        enclose(checks, command->span, "{ " WAIT_FOR_EACH, "; }");
    bool looks_up = span_matches(name, "command") && span_matches(first, "-[vV]");
    command->is_checked = !looks_up && !span_matches(name, NEVER_FAILING);
    if (span_matches(name, ANSWERING))
        command->harmless = "1";
    if (span_matches(name, "wait"))
        command->harmless = STOPPED;
}

void checks_add_to_job(struct shell_checks *checks, struct excerpt job,
                       const struct shell_command *last)
{
    /* With a check around the job, $! would name a subshell, and `kill $!` would miss. */
    if (checks->uses_job_ids && last->span.begin == job.begin)
        checks_replace(checks, job.end, 1, "& metrihost_jobs=\"${metrihost_jobs-} $!\";");
    else
        checks_add(checks, last, true);
    /* The script may be over before the job has found that its program is missing. */
    if (last->name.begin == job.begin && has_plain_name(last)) {
        AUTO_FREE char *name = text_of(last->name), *check = check_for(last, false);
        AUTO_FREE char *look_up =
            xasprintf("command -v -- %s >/dev/null || { %s; %s; }; ", name, name, check);
        enclose(checks, last->span, look_up, "");
    }
}

char *checks_apply(const struct shell_checks *checks, const char *script)
{
    bool has_checks = false, stops = checks->on_failure == FAILURE_STOPS;
    array_for_each (edit, &checks->edits)
        has_checks |= edit->is_revocable;
    char *text = NULL;
    FILE *out = xopen_memstream(&text, NULL);
    if (has_checks)
        fprintf(out, PRELUDE, stops ? "exit" : "return", stops ? "exit $metrihost_status" : "");
    array_for_each (edit, &checks->edits) {
        fprintf(out, "%.*s%s", (int)(edit->replaced.begin - script), script, edit->text);
        script = edit->replaced.end;
    }
    fputs(script, out);
    if (has_checks)
        fputs("\n\nexit ${metrihost_status:-$?}", out);
    fclose(out);
    return text;
}

void checks_free(struct shell_checks *checks)
{
    array_for_each (edit, &checks->edits)
        free(edit->text);
    free(checks->edits.items);
    free(checks->calls.items);
    free(checks->functions.items);
}

bool script_is_shell_call(const struct strings *words)
{
    return words->count >= 3 && text_matches(words->items[0], SHELLS) &&
           strcmp(words->items[1], "-c") == 0;
}

void script_add_shell_call(struct strings *words, const char *script)
{
    strings_split(words, "/bin/sh -c", " ");
    strings_add(words, script);
}
