#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "common/fail.h"
#include "common/program.h"
#include "record/bundled.h"
#include "record/preload.h"
#include "record/ring_server.h"

/* A request's token holds "TOKEN<separator>LABEL" if it is for the boundaries. */
void agent_read_at_boundaries(struct session *session, const struct plugin *plugin,
                              const struct event_request *event)
{
    AUTO_FREE char *labelled = xasprintf("%s" PLAN_SEPARATOR "%s", event->token, event->label);
    session_run_inside(session, plugin->name, plugin->path, labelled);
}

static int check_target(const struct session *session)
{
    if (session->target.kind != METRIHOST_TARGET_COMMAND)
        return fail(ENOTSUP, "-p and -a cannot put it there; let metrihost start the command, "
                             "without them");
    char found[PATH_MAX];
    const char *path = program_find(session->options->command[0], found);
    const char *obstacle = path ? program_obstacle(program_inspect(path)) : NULL;
    if (obstacle)
        return fail(ENOTSUP,
                    "nothing can be preloaded into %s, which is %s; measure an ordinary, "
                    "dynamically linked build, or use -e with --per-thread",
                    path, obstacle);
    return 0;
}

static const char *source_of(const struct plugin_request *request)
{
    return bundled_strip_prefix(request->name);
}

/* An event keeps the name that the user typed. */
static const char *label_of(const struct session *session, const struct plugin_request *request,
                            const char *token)
{
    array_for_each (event, &session->options->selection.events)
        if (source_of(request) != request->name && strcmp(event->token, token) == 0)
            return event->label;
    return token;
}

static void plan_token(struct strings *plan, const struct session *session,
                       const struct plugin_request *request, const char *entry)
{
    const char *separator = strchr(entry, *PLAN_SEPARATOR);
    AUTO_FREE char *token = xstrndup(entry, strcspn(entry, PLAN_SEPARATOR));
    const char *fields[PLAN_TOKEN_FIELD_COUNT] = {
        [PLAN_NAME] = request->name,
        [PLAN_SOURCE] = source_of(request),
        [PLAN_LIBRARY] = request->library,
        [PLAN_TOKEN] = token,
        [PLAN_LABEL] = separator ? separator + 1 : label_of(session, request, token),
        [PLAN_WHEN] = separator ? PLAN_AT_BOUNDARIES : PLAN_AT_TICKS,
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        strings_add(plan, fields[i]);
}

/*
 * Whether this run is the one on its node whose command measures the machine's energy. The first
 * rank to bind an abstract socket is; it keeps the socket until it exits.
 */
static bool claim_responsibility(const struct record_options *options)
{
    if (!options->job_hooks)
        return true;
    AUTO_FREE char *parent = xasprintf("%s/..", options->folder);
    AUTO_FREE char *job_folder = realpath(parent, NULL);
    struct utsname system;
    uname(&system);
    AUTO_FREE char *key = xasprintf("%u/%s/%s/%s", geteuid(), options->job_hooks->job_id,
                                    job_folder ? job_folder : "", system.nodename);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "metrihost-responsible-%016" PRIx64,
             checksum_of_text(key));
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && bind(fd, &address, sizeof address) == 0)
        return true;
    files_close(&fd);
    return false;
}

static void add_variables(struct session *session, const char *agent)
{
    const struct record_options *options = session->options;
    CLEANUP(strings_free) struct strings plan = {0}; /* in the order of enum plan_field */
    strings_format(&plan, "%d", session->target.pid);
    strings_add(&plan, "0");
    strings_add(&plan, agent);
    AUTO_FREE char *folder = files_module("");
    folder[strlen(folder) - 1] = '\0'; /* the trailing slash */
    strings_add(&plan, folder);
    strings_format(&plan, "%d", claim_responsibility(options) ? session->target.pid : 0);
    strings_add(&plan, session->link);
    strings_format(&plan, "%" PRIu64, options->no_signals ? 0 : options->interval_ns);
    strings_format(&plan, "%" PRIu64, options->plugin_timeout_ns);
    array_for_each (request, &session->inside)
        array_for_each (token, &request->tokens)
            plan_token(&plan, session, request, *token);
    AUTO_FREE char *fields = strings_join(&plan, PLAN_SEPARATOR);
    session_setenv(session, PLAN_VARIABLE "=%s" PLAN_SEPARATOR, fields);
    /* First, to see the calls that another preloaded library takes. It passes them all on. */
    preload_prepend(session, "LD_PRELOAD", agent);
    /* Static TLS for the plugins' namespaces, or they take what the program's dlopen may need. */
    preload_prepend(session, "GLIBC_TUNABLES", "glibc.rtld.nns=8");
}

int agent_prepare(struct session *session)
{
    int error = check_target(session);
    if (error)
        return fail_context(error, "plugin %s must run inside the process that it measures",
                            source_of(session->inside.items));
    if (session->inside.count > PLAN_MOST_PLUGINS)
        return fail(E2BIG, "at most %d plugins can run inside the command", PLAN_MOST_PLUGINS);
    AUTO_FREE char *agent = NULL;
    error = preload_locate("libmetrihost-agent.so", &agent);
    if (error)
        return error;

    add_variables(session, agent);
    session->agents = agent_watch_new(session);
    return 0;
}
