#include "export/export.h"

#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/outfile.h"
#include "common/fail.h"
#include "export/export_internal.h"

struct export_format {
    const char *name;
    const char *files;                    /* a pattern of their names */
    const struct exporter *built_in;      /* or else a module, so that its library costs nothing */
    const char *packages;                 /* that the module needs to be built */
    const struct profile_format *profile; /* in place of an exporter */
};

extern const struct exporter csv_exporter, json_exporter, npy_exporter, paje_exporter;

static const struct export_format formats[] = {
    {"csv", "*.csv", .built_in = &csv_exporter},
    {"json", "*.json", .built_in = &json_exporter},
    {"npy", "*.npy", .built_in = &npy_exporter},
    {"paje", "*.@(trace|paje)", .built_in = &paje_exporter},
    {"perfetto", "*.@(pftrace|perfetto-trace)",
     .packages = "libprotobuf-c-dev and protobuf-c-compiler"},
    {"ctf", "*.ctf", .packages = "libbabeltrace2-dev"},
    {"folded", "*.folded", .profile = &folded_format},
    {"pprof", "*.pprof", .profile = &pprof_format},
};

int export_choose_format(struct export_request *request, const char *name)
{
    CLEANUP(strings_free) struct strings names = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const struct export_format *format = request->format = &formats[i];
        if (name ? strcasecmp(name, format->name) == 0
                 : text_matches_any_case(request->output, format->files))
            return 0;
        strings_add(&names, format->name);
    }
    AUTO_FREE char *all = strings_join(&names, ", ");
    if (!name)
        return fail(EINVAL, "choose a --format: %s; `report --html` makes a page", all);
    if (strcasecmp(name, "html") == 0)
        return fail(EINVAL, "for HTML, use `metrihost report DIR --html FILE`");
    return fail(EINVAL, "unknown format '%s'; there are %s", name, all);
}

/* NULL on failure. A module stays loaded: GLib, which babeltrace uses, cannot be unloaded. */
static const struct exporter *load_exporter(const struct export_format *format)
{
    if (format->built_in)
        return format->built_in;
    AUTO_FREE char *relative = xasprintf("export-%s.so", format->name);
    AUTO_FREE char *path = files_module(relative);
    void *module = dlopen(path, RTLD_NOW);
    const struct exporter *exporter = module ? dlsym(module, "metrihost_exporter") : NULL;
    if (exporter && strcmp(exporter->version, METRIHOST_VERSION) == 0)
        return exporter;
    if (exporter)
        fail(ENOEXEC, "%s is of version %s; install metrihost again", path, exporter->version);
    else if (access(path, F_OK) == 0)
        fail(ENOEXEC, "cannot load the %s exporter: %s", format->name, dlerror());
    else
        fail(ENOENT, "this metrihost was built without %s; install %s, and build it again",
             format->name, format->packages);
    return NULL;
}

static bool want_matches(const struct trace *trace, const char *pattern, bool *wanted)
{
    bool any = false;
    array_for_each (metric, &trace->metrics)
        if (strcmp(pattern, (*metric)->name) == 0 || fnmatch(pattern, (*metric)->name, 0) == 0)
            any = wanted[(*metric)->index] = true;
    return any;
}

static int refuse_metric(const struct trace *trace, const char *name)
{
    CLEANUP(strings_free) struct strings names = {0};
    array_for_each (metric, &trace->metrics)
        strings_add(&names, (*metric)->name);
    const char *meant = text_suggest(name, &names);
    if (meant)
        return fail(ENOENT, "the trace has no metric '%s'; did you mean '%s'?", name, meant);
    AUTO_FREE char *all = strings_join(&names, ", ");
    return fail(ENOENT, "the trace has no samples of a metric '%s'; it has: %s", name,
                *all ? all : "none");
}

static int want_metrics(const struct trace *trace, const struct export_request *request,
                        bool *wanted)
{
    if (request->metrics.count == 0 && !request->regions)
        want_matches(trace, "*", wanted);
    array_for_each (list, &request->metrics) {
        /* A name may hold commas itself, as cpu/event=0x3c,umask=1/ does. */
        if (want_matches(trace, *list, wanted))
            continue;
        CLEANUP(strings_free) struct strings patterns = {0};
        strings_split(&patterns, *list, ",");
        if (patterns.count == 0)
            return refuse_metric(trace, *list);
        array_for_each (pattern, &patterns)
            if (!want_matches(trace, *pattern + strspn(*pattern, " "), wanted))
                return refuse_metric(trace, *pattern);
    }
    return 0;
}

static uint64_t time_after(uint64_t origin, uint64_t ns)
{
    return ns > UINT64_MAX - origin ? UINT64_MAX : origin + ns;
}

static int open_output(struct outfile *out, const struct export_request *request,
                       const struct exporter *exporter)
{
    if (exporter->writes_folder && strcmp(request->output, "-") == 0)
        return fail(EINVAL, "%s is written as a folder; name one with -o", request->format->name);
    if (exporter->writes_folder)
        return outfile_open_folder(out, request->output);
    int error = outfile_spare_input(request->output, request->input);
    if (!error)
        error = outfile_open(out, request->output);
    if (error)
        return error;
    if (exporter->is_binary && isatty(fileno(out->stream)))
        return fail(EINVAL, "%s is binary, and not for a terminal; name a file with -o",
                    request->format->name);
    static char buffer[64 * 1024];
    setvbuf(out->stream, buffer, _IOFBF, sizeof buffer);
    return 0;
}

static void warn(const struct stored_job *job, const struct export_outcome *outcome,
                 struct strings *warnings)
{
    const struct trace *trace = job->trace;
    array_for_each (flaw, &trace->warnings) {
        AUTO_FREE char *text = printable(*flaw);
        strings_add(warnings, text);
    }
    bool complete = true;
    array_for_each (run, &trace->runs)
        complete = complete && run_is_complete(*run);
    if (!complete)
        strings_add(warnings, "the run is not complete; `metrihost report` says why");
    if (job->missing)
        strings_format(warnings, "the job is without %s", job->missing);
    if (outcome->invalid)
        strings_add(warnings, "some series cannot be trusted, and are marked invalid");
    if (outcome->calls_left_out)
        strings_add(warnings, "the trace leaves out calls of some regions, which are marked "
                              "partial; `metrihost report` has their exact counts and times");
    if (outcome->records == 0)
        strings_add(warnings, "there was no sample and no region to export");
}

static int write_export(const struct export_request *request, const struct stored_job *job,
                        struct export_plan plan, struct strings *warnings)
{
    struct trace *trace = job->trace;
    AUTO_FREE bool *wanted = xcalloc(trace->metrics.count, sizeof *wanted);
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = want_metrics(trace, request, wanted);
    if (!error)
        error = open_output(&out, request, plan.exporter);
    if (error)
        return error;

    const struct window *window = &request->options.window;
    uint64_t origin = job->started;
    plan.job = (struct export_job){
        .trace = trace, .origin = origin, .stream = out.stream, .folder = out.temporary};
    /* The first and last readings lie just outside the run, and belong to it. */
    plan.job.from = window->from ? time_after(origin, window->from) : 0;
    plan.job.to = window->to ? time_after(origin, window->to) : UINT64_MAX;
    plan.metrics = wanted;
    plan.regions = plan.exporter->leave && (request->regions || request->metrics.count == 0);
    plan.stacks = !request->regions && request->metrics.count == 0;
    if (!out.stream || !isatty(fileno(out.stream)))
        plan.progress = request->options.progress;
    struct export_outcome outcome = {0};
    if (request->is_wide) {
        error = wide_write(out.stream, request, job, wanted, warnings);
        outcome.records = trace->metrics.count;
    } else {
        error = export_walk(trace, &plan, &outcome);
    }
    if (error)
        return outcome.write_failed ? fail_context(error, "cannot write %s", out.path) : error;
    warn(job, &outcome, warnings);
    return outfile_commit(&out);
}

const char *export_contradiction(const struct export_request *request)
{
    if (request->is_wide && request->format->built_in != &csv_exporter)
        return "--wide is for --format csv";
    if (request->regions && (request->is_wide || request->format->built_in == &npy_exporter))
        return "--wide and npy have no place for regions; export those as plain csv";
    if (request->interval_ns && !request->is_wide)
        return "--interval needs --wide";
    return NULL;
}

int export_trace(const struct export_request *request, struct strings *warnings)
{
    if (request->format->profile)
        return export_profile(request, request->format->profile, warnings);
    if (request->options.region || profile_is_asked_for(&request->options.profile))
        return fail(EINVAL, "--region, --pid and --rank are for the formats folded and pprof");
    const struct exporter *exporter = load_exporter(request->format);
    if (!exporter)
        return -ENOEXEC;
    CLEANUP(export_derived_free) struct export_derived derived = {0};
    CLEANUP(stored_job_free) struct stored_job job = {0};
    int error = stored_job_open(&job, request->input);
    if (!error && job.is_folder)
        error = stored_job_check(&job, true);
    if (!error)
        error = export_derived_read(&derived, job.trace, request->input, request->options);
    if (error)
        return error;
    return write_export(request, &job,
                        (struct export_plan){.exporter = exporter, .derived = derived}, warnings);
}
