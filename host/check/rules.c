#include "check/check.h"

enum { NEITHER = 0, SCOREP = 1 << HOST_SCOREP, LO2S = 1 << HOST_LO2S, BOTH = SCOREP | LO2S };

const struct rule_text rule_texts[RULE_COUNT] = {
    [RULE_ENTRY] = {"entry", GRAVITY_BREACH, BOTH,
                    "Define SCOREP_METRIC_PLUGIN_ENTRY(NAME) in libNAME.so, and export it."},
    [RULE_NAME] =
        {"name", GRAVITY_BREACH, SCOREP,
         "Rename it: a letter, then up to 40 letters, digits or _, with no _ at the end."},
    [RULE_TAKEN_NAME] = {"taken-name", GRAVITY_WARNING, NEITHER,
                         "Rename it, by adding _plugin for example."},
    [RULE_VERSION] = {"version", GRAVITY_WARNING, LO2S,
                      "Set plugin_version to SCOREP_METRIC_PLUGIN_VERSION."},
    [RULE_KIND] = {"kind", GRAVITY_BREACH, BOTH,
                   "Set run_per and sync to constants of <scorep/SCOREP_MetricTypes.h>."},
    [RULE_STRICT_SCOPE] = {"strict-scope", GRAVITY_BREACH, BOTH,
                           "Set sync to SCOREP_METRIC_SYNC, and give get_optional_value."},
    [RULE_MISSING_CALLBACK] = {"missing-callback", GRAVITY_BREACH, BOTH,
                               "A plugin of its kind needs this callback: set it in the table."},
    [RULE_RESERVED] =
        {"reserved", GRAVITY_WARNING, NEITHER,
         "Zero the whole table first, or a callback that it lacks is a wild pointer."},
    [RULE_NEVER_READ] = {"never-read", GRAVITY_WARNING, NEITHER,
                         "Set delta_t to 0, or to the least number of clock ticks between reads."},
    [RULE_PERIODS] = {"periods", GRAVITY_WARNING, NEITHER, "Lower the first, or raise the second."},
    [RULE_CRASH] =
        {"crash", GRAVITY_BREACH, BOTH,
         "Build it with -g, and look at its core dump (ulimit -c unlimited), or run this "
         "check under valgrind --trace-children=yes."},
    [RULE_EXIT] = {"exit", GRAVITY_BREACH, BOTH,
                   "Report failure by the callback's result; exit ends the measured program."},
    [RULE_EXCEPTION] = {"exception", GRAVITY_BREACH, BOTH,
                        "Catch every exception in the callback, and report failure by its result."},
    [RULE_HANG] =
        {"hang", GRAVITY_BREACH, BOTH,
         "Give each wait a limit, and wake a thread before joining it. If the callback is "
         "only slow, raise --plugin-timeout."},
    [RULE_REFUSAL] = {"refusal", GRAVITY_OBSTACLE, NEITHER,
                      "Give a token that it can measure on this machine, as PLUGIN=TOKEN, and any "
                      "variable or privilege that it needs."},
    [RULE_LEFT_OUT] = {"left-out", GRAVITY_WARNING, NEITHER,
                       "This was not checked; check again where it can be measured."},
    [RULE_NULL_PROPERTIES] = {"null-properties", GRAVITY_BREACH, BOTH,
                              "For no metric return an empty array: metrihost_properties_new()."},
    [RULE_PROPERTY] = {"property", GRAVITY_BREACH, BOTH,
                       "Set every field of the properties; metrihost_properties_add does."},
    [RULE_WILD_TEXT] = {"wild-text", GRAVITY_BREACH, BOTH,
                        "Set it to NULL, or to text in UTF-8 that lives until after finalize."},
    [RULE_KEPT_TOKEN] = {"kept-token", GRAVITY_BREACH, SCOREP,
                         "Copy it with strdup: the host frees the token after get_event_info."},
    [RULE_ARRAY_MEMORY] = {"array-memory", GRAVITY_BREACH, BOTH,
                           "Take the array from malloc, end it with a NULL name, and leave it to "
                           "the host to free."},
    [RULE_NAME_MEMORY] = {"name-memory", GRAVITY_BREACH, SCOREP,
                          "Give each metric its own name from strdup, and leave it to the host to "
                          "free."},
    [RULE_STRAY_TOKEN] = {"stray-token", GRAVITY_WARNING, NEITHER,
                          "Return an empty array for a token that it does not know, or a user's "
                          "typing error ends the program under Score-P."},
    [RULE_REPEATED_NAME] = {"repeated-name", GRAVITY_WARNING, NEITHER,
                            "Name each metric differently: add_counter gets only the name."},
    [RULE_REPEATED_ID] = {"repeated-id", GRAVITY_WARNING, NEITHER,
                          "Return a different id for each metric: the getters get only the id."},
    [RULE_STRICT_COUNTERS] =
        {"strict-counters", GRAVITY_BREACH, SCOREP,
         "Score-P aborts unless it can add every STRICTLY_SYNC metric, and 255 "
         "at most. Leave the others out in get_event_info, or make it SYNC."},
    [RULE_LIST_MEMORY] = {"list-memory", GRAVITY_BREACH, BOTH,
                          "Give a new list from malloc, as long as the count, and leave it to the "
                          "host to free."},
    [RULE_FOREIGN_TIME] = {"foreign-time", GRAVITY_BREACH, NEITHER,
                           "Stamp samples with the function from set_clock_function. Its unit and "
                           "origin differ from host to host."},
    [RULE_ODD_TIME] = {"odd-time", GRAVITY_WARNING, NEITHER,
                       "Convert times by a line through two readings of both clocks, and leave out "
                       "those beyond them."},
    [RULE_UNORDERED_TIME] =
        {"unordered-time", GRAVITY_BREACH, LO2S,
         "Sort the list by time: Score-P drops such samples without a word, and "
         "lo2s loses its trace."},
    [RULE_REPEATED_SAMPLES] = {"repeated-samples", GRAVITY_BREACH, NEITHER,
                               "Return only the samples since the last call."},
    [RULE_FALLING_VALUE] = {"falling-value", GRAVITY_BREACH, NEITHER,
                            "Keep a running sum across wraps and resets, one for each thread if it "
                            "is PER_THREAD. If the value is a level, use an ABSOLUTE mode."},
    [RULE_NOT_FINITE] = {"not-finite", GRAVITY_WARNING, NEITHER,
                         "Give no sample when there is no value."},
    [RULE_NO_VALUE] = {"no-value", GRAVITY_WARNING, NEITHER,
                       "Take a sample at BEGIN and at END. If it is only slow, raise --duration."},
    [RULE_LEFT_THREAD] = {"left-thread", GRAVITY_WARNING, NEITHER,
                          "Join them in finalize: Score-P unloads the library right after it."},
    [RULE_LEAKED_DESCRIPTOR] = {"leaked-descriptor", GRAVITY_WARNING, NEITHER,
                                "Open them with O_CLOEXEC, or the measured program's children "
                                "inherit them."},
};
