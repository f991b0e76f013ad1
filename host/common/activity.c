#include "common/activity.h"

static const char *const names[CALLBACK_COUNT] = {
    [CALLBACK_NONE] = "no callback (a thread of its own?)",
    [CALLBACK_CONSTRUCTOR] = "its library's constructor",
    [CALLBACK_GET_INFO] = "get_info",
    [CALLBACK_SET_CLOCK_FUNCTION] = "set_clock_function",
    [CALLBACK_INITIALIZE] = "initialize",
    [CALLBACK_GET_EVENT_INFO] = "get_event_info",
    [CALLBACK_RESULT_OF_GET_EVENT_INFO] = "the array that get_event_info gave",
    [CALLBACK_METRIC_NAME] = "a name that get_event_info gave",
    [CALLBACK_ADD_COUNTER] = "add_counter",
    [CALLBACK_SYNCHRONIZE] = "synchronize",
    [CALLBACK_GET_CURRENT_VALUE] = "get_current_value",
    [CALLBACK_GET_OPTIONAL_VALUE] = "get_optional_value",
    [CALLBACK_GET_ALL_VALUES] = "get_all_values",
    [CALLBACK_RESULT_OF_GET_ALL_VALUES] = "the list that get_all_values gave",
    [CALLBACK_FINALIZE] = "finalize",
    [CALLBACK_READ] = "the extension's read",
    [CALLBACK_EXTENSION] = "a callback of the extension",
};

void activity_enter(struct activity *activity, enum callback callback)
{
    if (!activity)
        return;
    atomic_fetch_add_explicit(&activity->calls, 1, memory_order_relaxed);
    atomic_store_explicit(&activity->callback, callback, memory_order_relaxed);
}

void activity_leave(struct activity *activity)
{
    activity_enter(activity, CALLBACK_NONE);
}

const char *callback_name(uint32_t callback)
{
    return names[callback < CALLBACK_COUNT ? callback : CALLBACK_NONE];
}
