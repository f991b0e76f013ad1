/* Follows the grammar of POSIX's Shell Command Language, 2.10, far enough to find each command. */
#include "campaign/script.h"

#include <errno.h>
#include <string.h>

#include "campaign/script_checks.h"
#include "campaign/template.h"
#include "common/fail.h"

enum { DEEPEST = 64, MOST_COMMANDS = 500 };

struct shell_parser {
    const char *at;
    const char *end_of_word; /* the last that was read */
    const char *backquote;   /* the closing one, inside `...` */
    const char *problem;     /* after the first, `at` stays at the end */
    const char *stuck_at;
    size_t depth, commands;
    struct shell_checks checks;
    ARRAY(struct excerpt) heredocs; /* the delimiters of those that begin on the next line */
};

static void parse_list(struct shell_parser *parser);
static struct shell_command parse_command(struct shell_parser *parser);

static void give_up(struct shell_parser *parser, const char *problem)
{
    if (!parser->problem) {
        parser->problem = problem;
        parser->stuck_at = parser->at;
    }
    parser->at += strlen(parser->at);
}

static bool take(struct shell_parser *parser, const char *text)
{
    return text_skip(&parser->at, text);
}

static void skip_blanks(struct shell_parser *parser)
{
    while (take(parser, " ") || take(parser, "\t") || take(parser, "\\\n")) {
    }
    if (*parser->at == '#')
        parser->at += strcspn(parser->at, parser->backquote ? "\n`" : "\n");
}

static void skip_heredoc(struct shell_parser *parser, struct excerpt word)
{
    AUTO_FREE char *delimiter = xstrndup(word.begin, (size_t)(word.end - word.begin));
    size_t length = 0;
    for (const char *at = word.begin; at < word.end; at++)
        if (!strchr("'\"\\", *at))
            delimiter[length++] = *at;
    for (bool found = false; !found;) {
        if (!*parser->at)
            return give_up(parser, "a here-document has no last line; add its delimiter");
        parser->at += strspn(parser->at, "\t");
        size_t line = strcspn(parser->at, "\n");
        found = line == length && memcmp(parser->at, delimiter, length) == 0;
        parser->at += line;
        take(parser, "\n");
    }
}

static void skip_lines(struct shell_parser *parser)
{
    for (skip_blanks(parser); take(parser, "\n"); skip_blanks(parser)) {
        array_for_each (delimiter, &parser->heredocs)
            skip_heredoc(parser, *delimiter);
        parser->heredocs.count = 0;
    }
}

static bool ends_word(const struct shell_parser *parser, const char *at)
{
    return strchr(" \t\n;&|()<>", *at) || at == parser->backquote;
}

static bool sees_keyword(const struct shell_parser *parser, const char *word)
{
    return text_starts_with(parser->at, word) && ends_word(parser, parser->at + strlen(word));
}

static bool take_keyword(struct shell_parser *parser, const char *word)
{
    skip_blanks(parser);
    if (!sees_keyword(parser, word))
        return false;
    parser->end_of_word = parser->at += strlen(word);
    return true;
}

#define BROKEN "its shell syntax is broken or is not POSIX's; mend it, or put it into a script"

static void expect(struct shell_parser *parser, const char *closer)
{
    if (ends_word(parser, closer) ? take(parser, closer) : take_keyword(parser, closer))
        parser->end_of_word = parser->at;
    else
        give_up(parser, BROKEN);
}

static void skip_backquotes(struct shell_parser *parser)
{
    const char *end = parser->at;
    while (*end && *end != '`')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    /* A backslash changes its meaning in there. */
    if (*end && !memchr(parser->at, '\\', (size_t)(end - parser->at))) {
        const char *outer = parser->backquote;
        parser->backquote = end;
        parse_list(parser);
        parser->backquote = outer;
        if (parser->at != end)
            return give_up(parser, BROKEN);
    }
    if (!*end)
        return give_up(parser, "a ` is never closed");
    parser->at = end + 1;
}

static void skip_piece(struct shell_parser *parser, bool is_quoted);

static void skip_until(struct shell_parser *parser, const char *closer, bool is_quoted)
{
    if (++parser->depth > DEEPEST)
        give_up(parser, BROKEN);
    while (*parser->at && !text_starts_with(parser->at, closer)) {
        if (*closer == ')' && take(parser, "("))
            skip_until(parser, ")", is_quoted);
        else
            skip_piece(parser, is_quoted);
    }
    if (!take(parser, closer))
        give_up(parser, "a quote or a bracket is never closed");
    parser->depth--;
}

/* One character of a word, or a whole quotation or expansion. */
static void skip_piece(struct shell_parser *parser, bool is_quoted)
{
    if (take(parser, "\\")) {
        parser->at += *parser->at != '\0';
    } else if (!is_quoted && take(parser, "'")) {
        parser->at = strchrnul(parser->at, '\'');
        if (!take(parser, "'"))
            give_up(parser, "a ' is never closed");
    } else if (take(parser, "\"")) {
        skip_until(parser, "\"", true);
    } else if (take(parser, "$((")) {
        skip_until(parser, "))", true);
    } else if (take(parser, "$(")) {
        parse_list(parser);
        expect(parser, ")");
    } else if (take(parser, "${")) {
        skip_until(parser, "}", is_quoted);
    } else if (take(parser, "`")) {
        skip_backquotes(parser);
    } else {
        parser->at++;
    }
}

static bool sees_process_substitution(const struct shell_parser *parser)
{
    return text_starts_with(parser->at, "<(") || text_starts_with(parser->at, ">(");
}

/* Empty if no word stands here. */
static struct excerpt take_word(struct shell_parser *parser)
{
    static const char *const typeset[] = {"\u201c", "\u201d", "\u201e", "\u2018", "\u2013"};
    skip_blanks(parser);
    struct excerpt word = {.begin = parser->at};
    for (size_t i = 0; i < COUNT_OF(typeset); i++)
        if (text_starts_with(parser->at, typeset[i]))
            give_up(parser, "a shell does not know curly quotes and long dashes; type \", ' or -");
    if (sees_process_substitution(parser)) {
        parser->at += 2;
        parse_list(parser);
        expect(parser, ")");
    }
    while (!ends_word(parser, parser->at)) {
        skip_piece(parser, false);
        if (parser->at[-1] == '=' && take(parser, "("))
            skip_until(parser, ")", false);
    }
    word.end = parser->at;
    if (word.end > word.begin)
        parser->end_of_word = word.end;
    return word;
}

static bool take_redirection(struct shell_parser *parser)
{
    skip_blanks(parser);
    const char *begin = parser->at, *sign = begin + strspn(begin, "0123456789");
    bool of_both = text_starts_with(begin, "&>");
    if ((*sign != '<' && *sign != '>' && !of_both) || sees_process_substitution(parser))
        return false;
    parser->at = sign + of_both;
    bool is_heredoc = !take(parser, "<<<") && (take(parser, "<<-") || take(parser, "<<"));
    if (parser->at == sign + of_both)
        parser->at += sign[of_both + 1] && strchr(">&|", sign[of_both + 1]) ? 2 : 1;
    struct excerpt word = take_word(parser);
    if (word.begin == word.end)
        give_up(parser, BROKEN);
    if (is_heredoc)
        *array_push(&parser->heredocs) = word;
    /* To dash, `./app &>log` starts the program in the background and is over at once. */
    if (of_both) {
        checks_replace(&parser->checks, begin, 1, " ");
        checks_replace(&parser->checks, word.end, 0, " 2>&1");
    }
    return true;
}

static void parse_function(struct shell_parser *parser, struct excerpt name)
{
    skip_blanks(parser);
    if (take(parser, "(")) {
        skip_blanks(parser);
        expect(parser, ")");
    }
    skip_lines(parser);
    checks_note_function(&parser->checks, name, parse_command(parser).span);
}

static void parse_simple_command(struct shell_parser *parser, struct shell_command *command)
{
    struct excerpt words[3] = {0};
    for (size_t count = 0;;) {
        if (take_redirection(parser))
            continue;
        struct excerpt word = take_word(parser);
        if (word.begin == word.end)
            break;
        bool assigns = !count && word.begin[template_name_length(word.begin)] == '=';
        if (!assigns && count < COUNT_OF(words))
            words[count++] = word;
    }
    if (parser->end_of_word <= command->span.begin)
        return give_up(parser, BROKEN);
    if (*parser->at == '(' && words[0].begin && !words[1].begin)
        return parse_function(parser, words[0]);
    command->name = words[0];
    command->span.end = parser->end_of_word;
    checks_classify(&parser->checks, command, words[1], words[2]);
}

static void parse_condition(struct shell_parser *parser)
{
    const char *begin = parser->at;
    parse_list(parser);
    checks_leave_to_script(&parser->checks, (struct excerpt){begin, parser->at});
}

static void parse_if(struct shell_parser *parser)
{
    do {
        parse_condition(parser);
        expect(parser, "then");
        parse_list(parser);
    } while (take_keyword(parser, "elif"));
    if (take_keyword(parser, "else"))
        parse_list(parser);
    expect(parser, "fi");
}

static void parse_loop_body(struct shell_parser *parser)
{
    expect(parser, "do");
    parse_list(parser);
    expect(parser, "done");
}

static void parse_for(struct shell_parser *parser)
{
    skip_blanks(parser);
    if (take(parser, "(("))
        skip_until(parser, "))", false);
    else
        take_word(parser);
    skip_lines(parser);
    for (bool more = take_keyword(parser, "in"); more;) {
        struct excerpt word = take_word(parser);
        more = word.begin < word.end;
    }
    take(parser, ";");
    skip_lines(parser);
    parse_loop_body(parser);
}

static void parse_case(struct shell_parser *parser)
{
    checks_note_test(&parser->checks, take_word(parser));
    skip_lines(parser);
    expect(parser, "in");
    for (skip_lines(parser); !parser->problem && !take_keyword(parser, "esac");
         skip_lines(parser)) {
        take(parser, "(");
        do {
            take_word(parser);
            skip_blanks(parser);
        } while (take(parser, "|"));
        expect(parser, ")");
        parse_list(parser);
        if (!take(parser, ";;") && !sees_keyword(parser, "esac"))
            give_up(parser, BROKEN);
    }
}

/* Where /bin/sh is bash, people use its [[ ]], (( )) and `function` too. */
static bool take_compound_command(struct shell_parser *parser)
{
    if (take(parser, "((")) {
        skip_until(parser, "))", false);
        parser->end_of_word = parser->at;
    } else if (take_keyword(parser, "[[")) {
        skip_until(parser, " ]]", false);
        parser->end_of_word = parser->at;
    } else if (take(parser, "(")) {
        parse_list(parser);
        expect(parser, ")");
    } else if (take_keyword(parser, "{")) {
        parse_list(parser);
        expect(parser, "}");
    } else if (take_keyword(parser, "while") || take_keyword(parser, "until")) {
        parse_condition(parser);
        parse_loop_body(parser);
    } else if (take_keyword(parser, "if")) {
        parse_if(parser);
    } else if (take_keyword(parser, "for")) {
        parse_for(parser);
    } else if (take_keyword(parser, "case")) {
        parse_case(parser);
    } else if (take_keyword(parser, "function")) {
        parse_function(parser, take_word(parser));
    } else {
        return false;
    }
    return true;
}

static struct shell_command parse_command(struct shell_parser *parser)
{
    struct shell_command command = {.span.begin = parser->at, .harmless = ""};
    if (++parser->depth > DEEPEST || ++parser->commands > MOST_COMMANDS) {
        give_up(parser, "it is too long or nests too deep; put it into a script");
    } else if (take_compound_command(parser)) {
        /* Its commands have their checks. This one is for a file that cannot be opened. */
        command.harmless = "1";
        while (take_redirection(parser))
            command.is_checked = true;
    } else {
        parse_simple_command(parser, &command);
    }
    parser->depth--;
    command.span.end = parser->end_of_word > command.span.begin ? parser->end_of_word : parser->at;
    return command;
}

/* Gives the last command, still without its check, and with the span of the whole pipeline. */
static struct shell_command parse_pipeline(struct shell_parser *parser)
{
    const char *begin = parser->at;
    bool is_negated = take_keyword(parser, "!");
    skip_blanks(parser);
    struct shell_command command = parse_command(parser);
    for (skip_blanks(parser); parser->at[0] == '|' && parser->at[1] != '|'; skip_blanks(parser)) {
        checks_add(&parser->checks, &command, false);
        parser->at += parser->at[1] == '&' ? 2 : 1;
        skip_lines(parser);
        command = parse_command(parser);
    }
    parser->checks.previous = (struct excerpt){begin, command.span.end};
    command.span.begin = begin;
    if (is_negated) {
        checks_leave_to_script(&parser->checks, command.span);
        command.is_checked = false;
    }
    return command;
}

static void parse_and_or(struct shell_parser *parser)
{
    const char *begin = parser->at;
    struct shell_command last = parse_pipeline(parser);
    for (bool is_or; (is_or = take(parser, "||")) || take(parser, "&&");) {
        if (is_or)
            checks_leave_to_script(&parser->checks, (struct excerpt){begin, last.span.end});
        else
            checks_add(&parser->checks, &last, false);
        skip_lines(parser);
        last = parse_pipeline(parser);
    }
    /* The script's status is that of its last command anyway. */
    bool ends_script = !parser->at[strspn(parser->at, "; \t\n")];
    if (*parser->at == '&')
        checks_add_to_job(&parser->checks, (struct excerpt){begin, parser->at++}, &last);
    else if (!ends_script)
        checks_add(&parser->checks, &last, false);
}

static bool ends_list(const struct shell_parser *parser)
{
    static const char *const closers[] = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    for (size_t i = 0; i < COUNT_OF(closers); i++)
        if (sees_keyword(parser, closers[i]))
            return true;
    return !*parser->at || *parser->at == ')' || parser->at == parser->backquote ||
           text_starts_with(parser->at, ";;");
}

static void parse_list(struct shell_parser *parser)
{
    for (skip_lines(parser); !ends_list(parser); skip_lines(parser)) {
        parse_and_or(parser);
        if (parser->at[0] == ';' && parser->at[1] != ';')
            parser->at++;
    }
}

int script_with_checks(const char *script, enum on_failure on_failure, char **checked)
{
    struct shell_parser parser = {
        .at = script,
        .end_of_word = script,
        .checks.on_failure = on_failure,
        .checks.uses_job_ids =
            strstr(script, "$!") || strstr(script, "${!}") || strstr(script, "jobs "),
    };
    parse_list(&parser);
    if (*parser.at)
        give_up(&parser, BROKEN);
    if (!parser.problem)
        *checked = checks_apply(&parser.checks, script);
    checks_free(&parser.checks);
    free(parser.heredocs.items);
    if (!parser.problem)
        return 0;
    if (!*parser.stuck_at)
        return fail(EINVAL, "in '%.200s': %s", script, parser.problem);
    return fail(EINVAL, "at '%.40s': %s", parser.stuck_at, parser.problem);
}
