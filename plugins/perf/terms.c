#include "event.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_SIZE = 512 };

/* One encoding in the making. */
struct draft {
    struct event *event;
    struct encoding *encoding;
    const struct pmu *pmu;
    const char *typed_terms;
    bool has_alias;
};

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
    return strcmp(name, "config") == 0    ? &attr->config
           : strcmp(name, "config1") == 0 ? &attr->config1
           : strcmp(name, "config2") == 0 ? &attr->config2
                                          : NULL;
}

static bool parse_number(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

/* Spreads `value` over the bits that a format such as config:0-7,32-35 names. */
static int place_bits(struct draft *draft, const char *term, char *format, uint64_t value)
{
    __u64 *field = config_field(&draft->encoding->attr, strsep(&format, ":"));
    unsigned width = 0;
    for (char *range; field && (range = strsep(&format, ","));) {
        uint64_t bit, last;
        if (!parse_number(strsep(&range, "-"), &bit))
            bit = UINT64_MAX;
        if (!range || !parse_number(range, &last))
            last = bit;
        for (; bit <= last && bit < 64; bit++, width++, value >>= 1)
            *field = (*field & ~(1ULL << bit)) | (value & 1) << bit;
    }
    if (width == 0)
        return metrihost_fail("the format of %s's term '%s' is not supported", draft->pmu->name,
                              term);
    if (value)
        return metrihost_fail("the value of '%s' does not fit its %u bits", term, width);
    return 0;
}

/* A term without a value means 1. */
static enum lookup set_term(struct draft *draft, const char *term, const char *text)
{
    char format[TEXT_SIZE];
    __u64 *whole = config_field(&draft->encoding->attr, term);
    if (!whole &&
        metrihost_read_text(format, sizeof format, "%s/format/%s", draft->pmu->folder, term))
        return LOOKUP_UNKNOWN;
    uint64_t value = 1;
    if (text && !parse_number(text, &value))
        return metrihost_fail("'%s' needs a number, such as 60 or 0x3c, not '%s'", term, text);
    if (!whole)
        return place_bits(draft, term, format, value);
    *whole = value;
    return LOOKUP_FOUND;
}

static int read_scale_and_unit(struct draft *draft, const char *alias)
{
    struct event *event = draft->event;
    const char *folder = draft->pmu->folder;
    char text[TEXT_SIZE];
    double scale = 0;
    if (metrihost_read_text(text, sizeof text, "%s/events/%s.scale", folder, alias) == 0) {
        scale = parse_scale(text);
        if (!isfinite(scale) || scale <= 0)
            return metrihost_fail("%s/events/%s.scale holds no usable number", folder, alias);
    }
    scale = scale == 1 ? 0 : scale;
    if (event->encoding_count > 1 && scale != event->scale)
        return metrihost_fail("its PMUs scale it differently: name one, as in %s/%s/",
                              draft->pmu->name, alias);
    event->scale = scale;
    if (metrihost_read_text(text, sizeof text, "%s/events/%s.unit", folder, alias) == 0 && *text)
        event->unit = strcmp(text, "Joules") == 0 ? "J" : lasting_text(text);
    event->is_level =
        metrihost_read_text(text, sizeof text, "%s/events/%s.snapshot", folder, alias) == 0;
    return 0;
}

static bool user_gave(const struct draft *draft, const char *term)
{
    size_t length = strlen(term);
    for (const char *at = draft->typed_terms; at; at = strchr(at, ',')) {
        at += strspn(at, ", ");
        if (strncmp(at, term, length) == 0 && at[length] == '=')
            return true;
    }
    return false;
}

static enum lookup apply_alias(struct draft *draft, const char *alias)
{
    char text[TEXT_SIZE], *rest = text;
    if (!terms_is_alias(alias) ||
        metrihost_read_text(text, sizeof text, "%s/events/%s", draft->pmu->folder, alias))
        return LOOKUP_UNKNOWN;
    if (draft->has_alias)
        return metrihost_fail("'%s' is a second event between one pair of slashes", alias);
    draft->has_alias = true;
    for (char *value; (value = strsep(&rest, ","));) {
        const char *term = strsep(&value, "=");
        if (user_gave(draft, term) || strcmp(term, "period") == 0)
            continue;
        if (value && strcmp(value, "?") == 0)
            return metrihost_fail("it needs a value for '%s': write %s/%s,%s=NUMBER/", term,
                                  draft->pmu->name, alias, term);
        enum lookup result = set_term(draft, term, value);
        if (result == LOOKUP_UNKNOWN)
            return metrihost_fail("sysfs defines it by '%s', which has no format", term);
        if (result)
            return result;
    }
    return read_scale_and_unit(draft, alias);
}

static int rename_event(struct event *event, char *name)
{
    size_t length = strlen(name);
    if (length >= 2 && name[0] == '\'' && name[length - 1] == '\'') {
        name[length - 1] = '\0';
        name++;
    }
    if (!*name)
        return metrihost_fail("'name=' needs a name");
    event->name[0] = '\0';
    return event_extend_name(event, name);
}

static enum lookup apply_term(struct draft *draft, const char *term, char *value)
{
    if (value && strcmp(term, "name") == 0)
        return rename_event(draft->event, value);
    if (value && (strcmp(term, "period") == 0 || strcmp(term, "freq") == 0))
        return LOOKUP_FOUND; /* of sampling: no count depends on them */
    enum lookup result = set_term(draft, term, value);
    if (result == LOOKUP_UNKNOWN && !value)
        result = apply_alias(draft, term);
    if (result == LOOKUP_UNKNOWN && !value && generic_encode(draft->encoding, term))
        result = LOOKUP_FOUND;
    if (result == LOOKUP_UNKNOWN)
        return metrihost_fail("%s has no %s '%s': see %s/%s", draft->pmu->name,
                              value ? "term" : "event", term, draft->pmu->folder,
                              value ? "format" : "events");
    return result;
}

static enum lookup add_encoding(struct event *event, const struct pmu *pmu, const char *terms)
{
    struct draft draft = {event, event_add_encoding(event, pmu), pmu, terms};
    char *copy = strdup(terms), *rest = copy;
    enum lookup result = copy && draft.encoding ? LOOKUP_FOUND : out_of_memory();
    for (char *value; !result && (value = strsep(&rest, ","));) {
        const char *term = strsep(&value, "=");
        result = apply_term(&draft, term + strspn(term, " "), value);
    }
    free(copy);

    char description[TEXT_SIZE];
    snprintf(description, sizeof description, "Event of the PMU %s%s", pmu->name,
             event->encoding_count > 1 ? " and its like, added up" : "");
    event->description = lasting_text(description);
    return result;
}

enum lookup terms_lookup(struct event *event, const char *pmu_name, const char *terms)
{
    const struct pmu *exact = pmu_named(pmu_name);
    /* People write cpu/.../ on a hybrid CPU too. */
    bool any_core = strcmp(pmu_name, "cpu") == 0;
    const struct pmus one = {&exact, 1};
    const struct pmus *candidates = exact ? &one : any_core ? pmu_cores() : pmu_all();
    size_t before = event->encoding_count;
    for (size_t i = 0; i < candidates->count; i++) {
        const struct pmu *pmu = candidates->items[i];
        if ((any_core || pmu_answers_to(pmu, pmu_name)) && add_encoding(event, pmu, terms))
            return LOOKUP_FAILED;
    }
    if (event->encoding_count == before && any_core)
        return metrihost_fail(NO_CORE_PMU);
    if (event->encoding_count == before)
        return metrihost_fail("this machine has no PMU '%s': see /sys/bus/event_source/devices",
                              pmu_name);
    generic_classify(event);
    return LOOKUP_FOUND;
}

enum lookup terms_lookup_alias(struct event *event, const char *name)
{
    const struct pmus *cores = pmu_cores();
    for (size_t i = 0; terms_is_alias(name) && i < cores->count; i++) {
        char text[TEXT_SIZE];
        const struct pmu *pmu = cores->items[i];
        if (metrihost_read_text(text, sizeof text, "%s/events/%s", pmu->folder, name) == 0 &&
            add_encoding(event, pmu, name))
            return LOOKUP_FAILED;
    }
    return event->encoding_count ? LOOKUP_FOUND : LOOKUP_UNKNOWN;
}

bool terms_encode_alias(struct encoding *encoding, const char *alias)
{
    struct draft draft = {.event = &(struct event){0}, .encoding = encoding, .pmu = encoding->pmu};
    return apply_alias(&draft, alias) == LOOKUP_FOUND;
}

bool terms_is_alias(const char *file)
{
    static const char *const suffixes[] = {".scale", ".unit", ".snapshot", ".per-pkg"};
    const char *dot = strrchr(file, '.');
    for (size_t i = 0; dot && i < LENGTH(suffixes); i++)
        if (strcmp(dot, suffixes[i]) == 0)
            return false;
    return file[0] && file[0] != '.' && !strchr(file, '/');
}
