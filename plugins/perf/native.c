#include "event.h"

#include <ctype.h>
#include <string.h>

bool native_is_likely(const char *name)
{
    if (strncmp(name, "PAPI_", strlen("PAPI_")) == 0 || strchr(name, '/') || strstr(name, ":::"))
        return false;
    return isupper((unsigned char)name[0]) || strpbrk(name, ":.");
}

#ifndef HAVE_LIBPFM

enum lookup native_lookup(struct event *event, const char *name)
{
    return LOOKUP_UNKNOWN;
}

void native_each(void (*visit)(const char *name, void *context), void *context)
{
}

#else

#include <dlfcn.h>
#include <stdio.h>

#include <perfmon/pfmlib.h>

/* pfm_perf_encode_arg_t, whose own header clashes with <linux/perf_event.h>. */
struct encode_request {
    struct perf_event_attr *attr;
    char **full_name;
    size_t size;
    int index, cpu, flags, padding;
};

static struct {
    bool tried, ready;
    __typeof__(pfm_initialize) *initialize;
    __typeof__(pfm_strerror) *strerror;
    __typeof__(pfm_get_os_event_encoding) *get_os_event_encoding;
    __typeof__(pfm_get_pmu_info) *get_pmu_info;
    __typeof__(pfm_get_event_info) *get_event_info;
    __typeof__(pfm_get_event_attr_info) *get_event_attr_info;
    __typeof__(pfm_get_event_next) *get_event_next;
} pfm;

/* The library is never terminated or unloaded: PAPI may share it. */
static bool load(void)
{
    if (!pfm.tried) {
        pfm.tried = true;
        void *library = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_LOCAL);
#define BIND(name) (pfm.name = dlsym(library, "pfm_" #name))
        pfm.ready = library && BIND(initialize) && BIND(strerror) && BIND(get_os_event_encoding) &&
                    BIND(get_pmu_info) && BIND(get_event_info) && BIND(get_event_attr_info) &&
                    BIND(get_event_next);
    }
    return pfm.ready && pfm.initialize() == PFM_SUCCESS;
}

static bool get_event(pfm_event_info_t *info, int index)
{
    *info = (pfm_event_info_t){.size = sizeof *info};
    return pfm.get_event_info(index, PFM_OS_PERF_EVENT, info) == PFM_SUCCESS;
}

static enum lookup add_encodings(struct event *event, const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
        return generic_add_for_cores(event, attr->type, attr->config);
    bool is_generic = attr->type < PERF_TYPE_MAX && attr->type != PERF_TYPE_RAW;
    struct encoding *encoding =
        event_add_encoding(event, is_generic ? NULL : pmu_of_type(attr->type));
    if (!encoding)
        return LOOKUP_FAILED;
    encoding->attr = (struct perf_event_attr){
        .type = attr->type,
        .config = attr->config,
        .config1 = attr->config1,
        .config2 = attr->config2,
    };
    return LOOKUP_FOUND;
}

static enum lookup adopt(struct event *event, const struct perf_event_attr *attr, int index)
{
    if (add_encodings(event, attr))
        return LOOKUP_FAILED;
    event->levels_chosen = attr->exclude_user != attr->exclude_kernel;
    for (size_t i = 0; event->levels_chosen && i < event->encoding_count; i++) {
        event->encodings[i].attr.exclude_user = attr->exclude_user;
        event->encodings[i].attr.exclude_kernel = attr->exclude_kernel;
        event->encodings[i].attr.exclude_hv = attr->exclude_hv;
    }
    generic_classify(event);
    pfm_event_info_t info;
    if (get_event(&info, index) && info.desc)
        event->description = lasting_text(info.desc);
    return LOOKUP_FOUND;
}

enum lookup native_lookup(struct event *event, const char *name)
{
    if (!load())
        return metrihost_fail("a native event needs libpfm.so.4: install libpfm4");
    /* With no size, libpfm4 would fill in the first 64 bytes only, and so drop config2. */
    struct perf_event_attr attr = {.size = sizeof attr};
    struct encode_request request = {.attr = &attr, .size = sizeof request};
    int error = pfm.get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT,
                                          &request);
    if (error == PFM_ERR_NOTFOUND)
        return LOOKUP_UNKNOWN;
    if (error)
        return metrihost_fail("libpfm4 says \"%s\": `metrihost list '%.*s*'` shows its forms",
                              pfm.strerror(error), (int)strcspn(name, ":."), name);
    return adopt(event, &attr, request.index);
}

static void visit_event(const pfm_pmu_info_t *pmu, const pfm_event_info_t *info,
                        void (*visit)(const char *name, void *context), void *context)
{
    char name[256];
    bool has_masks = false;
    const char *prefix = pmu->is_dfl ? "" : pmu->name, *colons = pmu->is_dfl ? "" : "::";
    for (int i = 0; i < info->nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof mask};
        if (pfm.get_event_attr_info(info->idx, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        has_masks = true;
        snprintf(name, sizeof name, "%s%s%s:%s", prefix, colons, info->name, mask.name);
        visit(name, context);
    }
    if (!has_masks) {
        snprintf(name, sizeof name, "%s%s%s", prefix, colons, info->name);
        visit(name, context);
    }
}

void native_each(void (*visit)(const char *name, void *context), void *context)
{
    if (!load())
        return;
    /* The library may be newer than its header, and know more PMUs. */
    for (int number = 0; number < 2 * PFM_PMU_MAX; number++) {
        pfm_pmu_info_t pmu = {.size = sizeof pmu};
        if (pfm.get_pmu_info(number, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type == PFM_PMU_TYPE_OS_GENERIC)
            continue;
        pfm_event_info_t info;
        for (int i = pmu.first_event; i >= 0; i = pfm.get_event_next(i))
            if (get_event(&info, i))
                visit_event(&pmu, &info, visit, context);
    }
}

#endif
