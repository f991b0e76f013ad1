/*
 * The external procedures that region.f90 declares. They follow the convention that Fortran
 * compilers on Linux share: a trailing underscore, and the lengths of strings after all else.
 */
#include <metrihost/region.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/records.h"
#include "names.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC visibility push(default)

/* One byte more than any name may have, so that one that is too long stays so. */
struct c_name {
    char text[CALL_LONGEST_NAME + 2];
};

static size_t trimmed(const char *text, size_t length)
{
    while (length >= 8 && name_load(text + length - 8, 8) == name_load("        ", 8))
        length -= 8;
    while (length && text[length - 1] == ' ')
        length--;
    return length && !text[length - 1] ? length - 1 : length; /* c_null_char, out of habit */
}

static const char *copy_name(struct c_name *name, const char *text, size_t length)
{
    length = MIN(trimmed(text, length), sizeof name->text - 1);
    *(char *)mempcpy(name->text, text, length) = '\0';
    return name->text;
}

void metrihost_f_begin_(const char *name, size_t length)
{
    metrihost_begin_sized(name, trimmed(name, length));
}

void metrihost_f_end_(const char *name, size_t length)
{
    metrihost_end_sized(name, trimmed(name, length));
}

void metrihost_f_begin_phase_(const char *name, size_t length)
{
    struct c_name copy;
    metrihost_begin_phase(copy_name(&copy, name, length));
}

void metrihost_f_begin_iteration8_(const char *name, const int64_t *iteration, size_t length)
{
    struct c_name copy;
    metrihost_begin_iteration(copy_name(&copy, name, length), *iteration);
}

void metrihost_f_begin_iteration4_(const char *name, const int32_t *iteration, size_t length)
{
    metrihost_f_begin_iteration8_(name, &(int64_t){*iteration}, length);
}

void metrihost_f_handle_for_(const char *name, metrihost_handle *handle, size_t length)
{
    struct c_name copy;
    *handle = metrihost_handle_for(copy_name(&copy, name, length));
}

void metrihost_f_begin_handle_(const metrihost_handle *handle)
{
    metrihost_begin_handle(*handle);
}

void metrihost_f_end_handle_(const metrihost_handle *handle)
{
    metrihost_end_handle(*handle);
}

void metrihost_f_set_int8_(const char *key, const int64_t *value, size_t length)
{
    struct c_name copy;
    metrihost_set_int(copy_name(&copy, key, length), *value);
}

void metrihost_f_set_int4_(const char *key, const int32_t *value, size_t length)
{
    metrihost_f_set_int8_(key, &(int64_t){*value}, length);
}

void metrihost_f_set_real8_(const char *key, const double *value, size_t length)
{
    struct c_name copy;
    metrihost_set_double(copy_name(&copy, key, length), *value);
}

void metrihost_f_set_real4_(const char *key, const float *value, size_t length)
{
    metrihost_f_set_real8_(key, &(double){*value}, length);
}

void metrihost_f_set_string_(const char *key, const char *value, size_t key_length, size_t length)
{
    struct c_name key_copy, copy;
    metrihost_set_string(copy_name(&key_copy, key, key_length), copy_name(&copy, value, length));
}

void metrihost_f_unset_(const char *key, size_t length)
{
    struct c_name copy;
    metrihost_unset(copy_name(&copy, key, length));
}

void metrihost_f_metadata_(const char *key, const char *value, size_t key_length, size_t length)
{
    struct c_name key_copy;
    char *copy = strndup(value, trimmed(value, length));
    metrihost_metadata(copy_name(&key_copy, key, key_length), copy);
    free(copy);
}

void metrihost_f_count_(const char *name, const double *amount, const char *unit, size_t length,
                        size_t unit_length)
{
    struct c_name copy, unit_copy;
    metrihost_count(copy_name(&copy, name, length), *amount,
                    unit ? copy_name(&unit_copy, unit, unit_length) : NULL);
}

void metrihost_f_gauge_(const char *name, const double *value, const char *unit, size_t length,
                        size_t unit_length)
{
    struct c_name copy, unit_copy;
    metrihost_gauge(copy_name(&copy, name, length), *value,
                    unit ? copy_name(&unit_copy, unit, unit_length) : NULL);
}

void metrihost_f_query_(const char *name, uint64_t *calls, double *seconds, size_t length)
{
    struct c_name copy;
    metrihost_query(copy_name(&copy, name, length), calls, seconds);
}

void metrihost_f_current_(char *name, size_t length)
{
    const char *current = metrihost_current();
    memset(name, ' ', length);
    if (current)
        memcpy(name, current, strnlen(current, length));
}

#pragma GCC visibility pop
