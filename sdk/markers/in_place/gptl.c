/* The rest of what a program needs to link without GPTL, in C and in Fortran. */
#include "../gptl.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>

/* What GPTL would set up or print, metrihost has done or will report. No argument is read. */
#define SUCCEEDS(c_name, fortran_name)                                                             \
    EXPORTED int c_name(void)                                                                      \
    {                                                                                              \
        return 0;                                                                                  \
    }                                                                                              \
    EXPORTED int fortran_name(void) __attribute__((alias(#c_name)))

SUCCEEDS(GPTLinitialize, gptlinitialize_);
SUCCEEDS(GPTLfinalize, gptlfinalize_);
SUCCEEDS(GPTLsetoption, gptlsetoption_);
SUCCEEDS(GPTLsetutr, gptlsetutr_);
SUCCEEDS(GPTLpr, gptlpr_);
SUCCEEDS(GPTLpr_file, gptlpr_file_);
SUCCEEDS(GPTLpr_summary, gptlpr_summary_);
SUCCEEDS(GPTLpr_summary_file, gptlpr_summary_file_);
SUCCEEDS(GPTLprint_memusage, gptlprint_memusage_);
SUCCEEDS(GPTLprint_rusage, gptlprint_rusage_);
SUCCEEDS(GPTLreset, gptlreset_);
SUCCEEDS(GPTLreset_timer, gptlreset_timer_);
SUCCEEDS(GPTLnum_errors, gptlnum_errors_);
SUCCEEDS(GPTLnum_warn, gptlnum_warn_);

void *real_find(const char *name)
{
    return NULL;
}

/* Timers are found by their names, which every call has. */
EXPORTED int GPTLinit_handle(const char *name, int *handle)
{
    *handle = 1;
    return 0;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

EXPORTED int GPTLstamp(double *wall, double *user, double *system)
{
    struct timespec now;
    struct rusage usage;
    if (clock_gettime(CLOCK_REALTIME, &now) < 0 || getrusage(RUSAGE_SELF, &usage) < 0)
        return -1;
    *wall = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    *user = seconds_of(usage.ru_utime);
    *system = seconds_of(usage.ru_stime);
    return 0;
}

/* A negative `thread` is the calling one, and the only one that can be asked about. */
EXPORTED int GPTLget_wallclock(const char *name, int thread, double *seconds)
{
    *seconds = 0;
    return thread < 0 && metrihost_query(name, NULL, seconds) == 0 ? 0 : -1;
}

EXPORTED int GPTLget_count(const char *name, int thread, int *count)
{
    uint64_t calls = 0;
    int result = thread < 0 && metrihost_query(name, &calls, NULL) == 0 ? 0 : -1;
    *count = (int)MIN(calls, INT_MAX);
    return result;
}

/* Fortran's strings have no NUL, and their lengths follow all other arguments. */
struct gptl_name {
    char text[CALL_LONGEST_NAME + 1];
};

static const char *from_fortran(struct gptl_name *name, const char *text, size_t length)
{
    length = marker_fortran_length(text, MIN(length, CALL_LONGEST_NAME));
    *(char *)mempcpy(name->text, text, length) = '\0';
    return name->text;
}

EXPORTED int gptlstart_(const char *text, size_t length)
{
    struct gptl_name name;
    return GPTLstart(from_fortran(&name, text, length));
}

EXPORTED int gptlstop_(const char *text, size_t length)
{
    struct gptl_name name;
    return GPTLstop(from_fortran(&name, text, length));
}

EXPORTED int gptlinit_handle_(const char *text, int *handle, size_t length)
{
    return GPTLinit_handle(text, handle);
}

EXPORTED int gptlstart_handle_(const char *text, int *handle, size_t length)
{
    return gptlstart_(text, length);
}

EXPORTED int gptlstop_handle_(const char *text, int *handle, size_t length)
{
    return gptlstop_(text, length);
}

EXPORTED int gptlstartstop_val_(const char *text, const double *seconds, size_t length)
{
    struct gptl_name name;
    return GPTLstartstop_val(from_fortran(&name, text, length), *seconds);
}

EXPORTED int gptldisable_(void)
{
    return GPTLdisable();
}

EXPORTED int gptlenable_(void)
{
    return GPTLenable();
}

EXPORTED __typeof__(GPTLstamp) gptlstamp_ __attribute__((alias("GPTLstamp")));

EXPORTED int gptlget_wallclock_(const char *text, const int *thread, double *seconds, size_t length)
{
    struct gptl_name name;
    return GPTLget_wallclock(from_fortran(&name, text, length), *thread, seconds);
}

EXPORTED int gptlget_count_(const char *text, const int *thread, int *count, size_t length)
{
    struct gptl_name name;
    return GPTLget_count(from_fortran(&name, text, length), *thread, count);
}

/* The namelist holds only GPTL's options. */
EXPORTED void gptlprocess_namelist_(const char *path, const int *unit, int *result, size_t length)
{
    *result = 0;
}
