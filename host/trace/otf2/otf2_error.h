/* OTF2 prints its errors, and drops the status of some. This makes them messages of common/fail.h.
 */
#pragma once

#include <setjmp.h>

#include <otf2/OTF2_ErrorCodes.h>

/* Silences OTF2 and forgets any error so far. Call it before using the library. */
void otf2_error_reset(void);

/* 0 if `status` is success and OTF2 reported no error since the reset; else the first error. */
int otf2_error_check(OTF2_ErrorCode status);

/* Until the next reset, an error jumps to `escape`, out of the library. */
void otf2_error_escape_to(jmp_buf *escape);
