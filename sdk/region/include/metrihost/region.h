/*
 * Marks the parts of a program for `metrihost run`: see metrihost_begin(3).
 * Build with `pkg-config --cflags --libs metrihost`.
 *
 * Without metrihost every call returns at once. None prints, exits or changes errno. Those that
 * return an int give 0 or a negative errno, and a misuse also shows in the run's report.
 */
#ifndef METRIHOST_REGION_H
#define METRIHOST_REGION_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Regions nest, on each thread by itself. A name is its text; the buffer may be reused. */
int metrihost_begin(const char *name);
int metrihost_end(const char *name);

/* A stage of the program, and one pass of a loop. metrihost_end ends either. */
int metrihost_begin_phase(const char *name);
int metrihost_begin_iteration(const char *name, int64_t iteration);

/* For a name that does not end in NUL. */
int metrihost_begin_sized(const char *name, size_t length);
int metrihost_end_sized(const char *name, size_t length);

/* A name looked up once. It serves every thread and is never freed. NULL without metrihost. */
typedef const struct metrihost_name *metrihost_handle;
metrihost_handle metrihost_handle_for(const char *name);
int metrihost_begin_handle(metrihost_handle handle);
int metrihost_end_handle(metrihost_handle handle);

/* Attributes of the calls that this thread begins from now on. */
int metrihost_set_int(const char *key, int64_t value);
int metrihost_set_double(const char *key, double value);
int metrihost_set_string(const char *key, const char *value);
int metrihost_unset(const char *key);

/* A fact of the whole run. The last value for a key holds. */
int metrihost_metadata(const char *key, const char *value);

/* The program's own metrics: an amount that adds up, and a level. `unit` may be NULL. */
int metrihost_count(const char *name, double amount, const char *unit);
int metrihost_gauge(const char *name, double value, const char *unit);

/* Between these, calls that any thread begins are left out. */
void metrihost_disable(void);
void metrihost_enable(void);

/* Drops this thread's calls so far, as after a warm-up. Open ones start again now. */
void metrihost_reset(void);

/* Whether metrihost records this process. */
int metrihost_is_active(void);

/* The name of this thread's innermost recorded call, or NULL. It is never freed. */
const char *metrihost_current(void);

/* This thread's calls of a name, the open ones included. -ENOENT and zeros if there were none. */
int metrihost_query(const char *name, uint64_t *calls, double *seconds);

/* For the guards below: begins a call, and gives its handle. `iteration` may be NULL. */
metrihost_handle metrihost_begin_scope(const char *name, const int64_t *iteration);

#pragma GCC visibility pop

static __inline__ void metrihost_end_scope(const metrihost_handle *handle)
{
    metrihost_end_handle(*handle);
}

#define METRIHOST_JOIN_(a, b) a##b
#define METRIHOST_VARIABLE_(line) METRIHOST_JOIN_(metrihost_scope_, line)

/* A region from here to the end of the block, in C or C++; and one named after the function. */
#define METRIHOST_SCOPE(name)                                                                      \
    __attribute__((cleanup(metrihost_end_scope), unused)) const metrihost_handle                   \
    METRIHOST_VARIABLE_(__LINE__) = metrihost_begin_scope(name, NULL)
#define METRIHOST_FUNCTION() METRIHOST_SCOPE(__func__)

#ifdef __cplusplus
}

namespace metrihost
{

/* Begins a region, and ends it when it goes out of scope. The name need not outlive the call. */
class scope
{
  public:
    explicit scope(metrihost_handle handle) : handle_(handle)
    {
        metrihost_begin_handle(handle);
    }

    explicit scope(const char *name) : handle_(metrihost_begin_scope(name, nullptr))
    {
    }

    scope(const char *loop, int64_t iteration) : handle_(metrihost_begin_scope(loop, &iteration))
    {
    }

    ~scope()
    {
        metrihost_end_handle(handle_);
    }

    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

  private:
    metrihost_handle handle_;
};

} // namespace metrihost
#endif

#endif
