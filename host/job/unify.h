/* Copies the global definitions of one run after another into one archive, each only once. */
#pragma once

#include "job/stored_job.h"
#include "trace/libotf2.h"

/*
 * A row for each kind of definition that runs share where all its fields agree: OTF2's name for it,
 * the mapping table that records need for it, the fields after its id, and those fields as they are
 * written. To carry another such kind over, move its name here from unify.c's REFUSED_KINDS.
 */
// clang-format off
#define SHARED_KINDS(ROW)                                                                          \
    ROW(Attribute, OTF2_MAPPING_ATTRIBUTE,                                                         \
        (uint32_t name, uint32_t description, OTF2_Type type),                                     \
        REF(String, name), REF(String, description), attribute_type(unifier, type))                \
    ROW(SystemTreeNode, NO_MAPPING,                                                                \
        (uint32_t name, uint32_t class_name, uint32_t parent),                                     \
        REF(String, name), REF(String, class_name), REF(SystemTreeNode, parent))                   \
    ROW(Region, OTF2_MAPPING_REGION,                                                               \
        (uint32_t name, uint32_t canonical, uint32_t description, OTF2_RegionRole role,            \
         OTF2_Paradigm paradigm, OTF2_RegionFlag flags, uint32_t file, uint32_t from, uint32_t to),\
        REF(String, name), REF(String, canonical), REF(String, description), role, paradigm,       \
        flags, REF(String, file), from, to)                                                        \
    ROW(SourceCodeLocation, OTF2_MAPPING_SOURCE_CODE_LOCATION,                                     \
        (uint32_t file, uint32_t line),                                                            \
        REF(String, file), line)                                                                   \
    ROW(CallingContext, OTF2_MAPPING_CALLING_CONTEXT,                                              \
        (uint32_t region, uint32_t source, uint32_t parent),                                       \
        REF(Region, region), REF(SourceCodeLocation, source), REF(CallingContext, parent))         \
    ROW(InterruptGenerator, OTF2_MAPPING_INTERRUPT_GENERATOR,                                      \
        (uint32_t name, OTF2_InterruptGeneratorMode mode, OTF2_Base base, int64_t exponent,        \
         uint64_t period),                                                                         \
        REF(String, name), mode, base, exponent, period)

#define KIND_NAME(kind, ...) UNIFY_##kind,
enum unify_kind {
    UNIFY_String, UNIFY_SystemTreeNodeDomain, UNIFY_LocationGroup, UNIFY_Location,
    UNIFY_MetricMember, UNIFY_Metric, SHARED_KINDS(KIND_NAME) UNIFY_KINDS
};
// clang-format on

/* Set strings.writer, and leave the rest zeroed. */
struct unifier {
    struct otf2_strings strings;
    struct unified *table;
    uint32_t counts[UNIFY_KINDS];
    /* Of the run in hand: by its ids, which count from 0, those of the result. */
    const struct job_run *run;
    ARRAY(uint32_t) maps[UNIFY_KINDS];
    struct strings texts;  /* by its string ids */
    size_t record_strings; /* how many of its strings its records can use */
    int64_t carried;       /* how many of its definitions */
    const char *refused;   /* a kind that it has, and that cannot be carried over */
    bool is_foreign;       /* it is not laid out as metrihost writes */
};

int unify_run(struct unifier *unifier, const struct job_run *run);
/* Both are for the run in hand. */
void unify_write_mappings(const struct unifier *unifier, OTF2_DefWriter *writer);
void unify_add_fact(struct unifier *unifier, const char *key, const char *value);
void unifier_free(struct unifier *unifier);
