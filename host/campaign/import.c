#include "campaign/import.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/files.h"
#include "base/outfile.h"
#include "campaign/folder.h"
#include "campaign/outcome.h"
#include "common/fail.h"
#include "import/amend.h"
#include "model/energy_choice.h"

struct campaign_importer {
    const char *path;
    const struct import_request *request;
    struct import_counts *counts;
    struct plan *plan;
    bool is_covered;
    const char *first_miss;
};

/* NULL unless it is a run or an idle measurement with figures to add to. The caller frees it. */
static char *trace_of(const struct campaign_importer *importer, const struct log_entry *entry)
{
    if (!entry->trace || !entry_value(entry, VALUE_SECONDS) ||
        (entry->kind != ENTRY_RUN && entry->kind != ENTRY_IDLE))
        return NULL;
    return xasprintf("%s/%s", importer->path, entry->trace);
}

static int check_entry(void *context, struct log_entry *entry)
{
    struct campaign_importer *importer = context;
    AUTO_FREE char *trace = trace_of(importer, entry);
    if (!trace)
        return 0;
    int error = import_check(trace, importer->request);
    importer->is_covered |= !error;
    if (error == -ERANGE && !importer->first_miss)
        importer->first_miss = texts_keep(&importer->plan->texts, fail_message());
    return error && error != -ERANGE ? fail_context(error, "%s", trace) : 0;
}

static bool is_whole(const struct campaign_importer *importer, const struct summary *summary)
{
    array_for_each (metric, &summary->metrics)
        if (energy_choice_names(importer->request->spec->name, metric->definition.name) &&
            (metric->figures.quality.invalid || metric->figures.quality.partial))
            return false;
    return true;
}

/* The run stays in the results, so that another import can mend it; but a part of its energy would
 * look efficient. */
static void drop_partial_joules(struct log_entry *fresh, const struct summary *summary)
{
    array_for_each (value, &fresh->values) {
        const struct metric_summary *metric = summary_metric(summary, value->name);
        if (value->quality.partial && metric && strcmp(metric->plugin, IMPORT_SOURCE) == 0) {
            value->number = NAN;
            value->quality = (struct quality){.invalid = value->quality.partial, .coverage = NAN};
        }
    }
}

/* What the campaign itself has put in the log, such as captured numbers, stays. */
static void take_values(struct log_entry *entry, const struct log_entry *fresh,
                        const struct summary *summary, const char *region)
{
    array_for_each (value, &fresh->values) {
        const char *colon = strrchr(value->name, ':');
        const struct metric_summary *metric =
            summary_metric(summary, colon ? colon + 1 : value->name);
        if (!metric || (strcmp(metric->plugin, IMPORT_SOURCE) != 0 &&
                        strcmp(value->name, RECORDED_ENERGY) != 0))
            continue;
        struct run_value named = *value;
        if (region)
            named.name = texts_format(&entry->texts, "%s:%s", region, value->name);
        entry_set_value(entry, named);
    }
}

/* `region` is one of the plan's further regions, or NULL for the entry's own figures. */
static int read_again(struct campaign_importer *importer, const char *trace,
                      struct log_entry *entry, const char *region)
{
    struct summary_options options = {.region = region};
    if (!region && entry->kind == ENTRY_RUN)
        options.region = importer->plan->region;
    CLEANUP(summary_free) struct summary *summary = NULL;
    int error = summary_read(trace, &options, &summary);
    if (error)
        return error;
    CLEANUP(entry_free) struct log_entry fresh = entry_new(entry->kind);
    summary->energy.measured = energy_total(summary);
    outcome_add(&fresh, summary, (struct outcome_rules){.keeps_domains = true});
    drop_partial_joules(&fresh, summary);
    take_values(entry, &fresh, summary, region);
    if (region)
        return 0;
    const struct metric_summary *total = energy_total(summary);
    if (total && strcmp(total->plugin, IMPORT_SOURCE) == 0) {
        entry->meter = entry_keep(entry, fresh.meter);
        entry->watts = entry_lacks_energy(entry) ? NAN : fresh.watts;
    }
    importer->counts->runs += entry->kind == ENTRY_RUN;
    importer->counts->unmeasured += entry->kind == ENTRY_RUN && !is_whole(importer, summary);
    return 0;
}

static int amend_entry(struct campaign_importer *importer, const char *trace,
                       struct log_entry *entry)
{
    const struct plan *plan = importer->plan;
    int error = import_into(trace, importer->request);
    if (error || (error = read_again(importer, trace, entry, NULL)) || entry->kind != ENTRY_RUN)
        return error;
    array_for_each (region, &plan->regions)
        if (!error && entry->status == RUN_OK)
            error = read_again(importer, trace, entry, *region);
    const struct configuration *configuration = plan_find(plan, entry->configuration);
    if (configuration)
        derived_add(entry, plan, configuration, &plan->derive);
    return error;
}

/* Other lines are copied as they are, since a newer release may have written them. */
static int amend_line(struct campaign_importer *importer, const char *line, FILE *out)
{
    CLEANUP(entry_free) struct log_entry entry;
    bool is_sound = entry_decode(line, &entry) && strchr(line, '\n');
    AUTO_FREE char *trace = is_sound ? trace_of(importer, &entry) : NULL;
    if (!trace) {
        fputs(line, out);
        return 0;
    }
    int error = amend_entry(importer, trace, &entry);
    if (error)
        return fail_context(error, "%s", trace);
    entry_encode(&(struct json_writer){.stream = out}, &entry);
    fputc('\n', out);
    return 0;
}

static int store(const char *folder, const char *name, const char *text)
{
    AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
    CLEANUP(outfile_discard) struct outfile out = {0};
    int error = outfile_open(&out, path);
    if (error)
        return error;
    fputs(text, out.stream);
    return outfile_commit(&out);
}

static int amend_log(struct campaign_importer *importer)
{
    AUTO_FREE char *path = xasprintf("%s/log.jsonl", importer->path), *old = NULL, *new = NULL;
    int error = files_read_text(path, &old);
    FILE *out = xopen_memstream(&new, NULL);
    for (const char *at = old; !error && *at;) {
        AUTO_FREE char *line = xstrndup(at, strcspn(at, "\n") + 1);
        error = amend_line(importer, line, out);
        at += strlen(line);
    }
    fclose(out);
    if (!error && !files_exist(importer->path, "log.recorded.jsonl"))
        error = store(importer->path, "log.recorded.jsonl", old);
    return error ? error : store(importer->path, "log.jsonl", new);
}

int campaign_import(const char *path, const struct import_request *request,
                    struct import_counts *counts)
{
    CLEANUP(plan_free) struct plan plan = {0};
    struct campaign_importer importer = {
        .path = path, .request = request, .counts = counts, .plan = &plan};
    AUTO_FREE char *lock_path = xasprintf("%s/campaign.lock", path);
    CLEANUP(files_close)
    int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (lock < 0)
        return fail(errno, "cannot write in it: %m");
    if (fcntl(lock, F_SETLK, &(struct flock){.l_type = F_WRLCK, .l_len = FOLDER_GUARD_BYTE}) < 0)
        return fail(EBUSY, "the campaign is running; import once it has stopped");
    int error = folder_read_plan(path, importer.plan);
    if (error || (error = folder_read_log(path, check_entry, &importer)))
        return error;
    if (!importer.is_covered)
        return fail(ERANGE, "%s",
                    importer.first_miss ? importer.first_miss : "it has no run with a trace yet");
    return amend_log(&importer);
}
