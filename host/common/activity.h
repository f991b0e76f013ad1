/* Which callback a plugin is in, so that another process can name it after a crash or hang. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum callback {
    CALLBACK_NONE,
    CALLBACK_CONSTRUCTOR,
    CALLBACK_GET_INFO,
    CALLBACK_SET_CLOCK_FUNCTION,
    CALLBACK_INITIALIZE,
    CALLBACK_GET_EVENT_INFO,
    CALLBACK_RESULT_OF_GET_EVENT_INFO,
    CALLBACK_METRIC_NAME,
    CALLBACK_ADD_COUNTER,
    CALLBACK_SYNCHRONIZE,
    CALLBACK_GET_CURRENT_VALUE,
    CALLBACK_GET_OPTIONAL_VALUE,
    CALLBACK_GET_ALL_VALUES,
    CALLBACK_RESULT_OF_GET_ALL_VALUES,
    CALLBACK_FINALIZE,
    CALLBACK_READ,
    CALLBACK_EXTENSION,
    CALLBACK_COUNT,
};

struct activity {
    _Atomic uint32_t callback;
    _Atomic uint32_t calls; /* a hang is one call that lasts */
};

/* Both take NULL, where nobody watches. */
void activity_enter(struct activity *activity, enum callback callback);
void activity_leave(struct activity *activity);

const char *callback_name(uint32_t callback);

/* Makes one call into a plugin, on the record. */
#define WATCHED(activity, callback, statement)                                                     \
    do {                                                                                           \
        activity_enter(activity, callback);                                                        \
        statement;                                                                                 \
        activity_leave(activity);                                                                  \
    } while (0)
