/* GPTL's timers. Its Fortran library calls these too. */
#include "gptl.h"

/* GPTL then passes over starts and stops alike. */
static atomic_bool is_disabled;
/* GPTLstartstop_val starts and stops a new timer, only to create it. */
static __thread bool is_creating __attribute__((tls_model("initial-exec")));

static bool is_timing(void)
{
    return !is_creating && !atomic_load_explicit(&is_disabled, memory_order_relaxed);
}

int GPTLstart(const char *name)
{
    int result = CALL_REAL(GPTLstart, 0, name);
    if (is_timing())
        marker_begin_named(name, CALL_REGION);
    return result;
}

int GPTLstop(const char *name)
{
    if (is_timing())
        marker_end_named(name);
    return CALL_REAL(GPTLstop, 0, name);
}

int GPTLstart_handle(const char *name, int *handle)
{
    int result = CALL_REAL(GPTLstart_handle, 0, name, handle);
    if (is_timing())
        marker_begin_named(name, CALL_REGION);
    return result;
}

int GPTLstop_handle(const char *name, int *handle)
{
    if (is_timing())
        marker_end_named(name);
    return CALL_REAL(GPTLstop_handle, 0, name, handle);
}

int GPTLstartstop_val(const char *name, double seconds)
{
    is_creating = true;
    int result = CALL_REAL(GPTLstartstop_val, 0, name, seconds);
    is_creating = false;
    return result;
}

int GPTLdisable(void)
{
    is_disabled = true;
    return CALL_REAL(GPTLdisable, 0);
}

int GPTLenable(void)
{
    is_disabled = false;
    return CALL_REAL(GPTLenable, 0);
}
