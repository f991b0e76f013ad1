#include "trace/otf2/otf2_error.h"

#include <errno.h>
#include <stddef.h>

#include "base/memory.h"
#include "common/fail.h"

/* OTF2 reports an error again at each level; the first is the cause. */
static OTF2_ErrorCode first_error;
static int first_errno;
static jmp_buf *escape_point;

static OTF2_ErrorCode note_error(void *data, const char *file, uint64_t line, const char *function,
                                 OTF2_ErrorCode code, const char *format, va_list arguments)
{
    if (code <= OTF2_SUCCESS)
        return code; /* a warning */
    if (code == OTF2_ERROR_ENOMEM)
        out_of_memory(); /* having failed to copy a string, it would go on with NULL */
    if (first_error == OTF2_SUCCESS) {
        first_error = code;
        first_errno = code >= OTF2_ERROR_E2BIG && code <= OTF2_ERROR_EXDEV ? errno : 0;
        if (code == OTF2_ERROR_MEM_FAULT || code == OTF2_ERROR_MEM_ALLOC_FAILED)
            first_errno = ENOMEM;
    }
    if (escape_point)
        longjmp(*escape_point, 1);
    return code;
}

void otf2_error_reset(void)
{
    first_error = OTF2_SUCCESS;
    first_errno = 0;
    escape_point = NULL;
    OTF2_Error_RegisterCallback(note_error, NULL);
}

int otf2_error_check(OTF2_ErrorCode status)
{
    if (first_errno)
        return fail(first_errno, "%m");
    if (first_error != OTF2_SUCCESS)
        status = first_error;
    return status == OTF2_SUCCESS ? 0 : fail(EIO, "%s", OTF2_Error_GetDescription(status));
}

void otf2_error_escape_to(jmp_buf *escape)
{
    escape_point = escape;
}
