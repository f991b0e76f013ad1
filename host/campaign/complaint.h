/* What a failed command's standard error says of the cause. */
#pragma once

/* The last lines of the file that say something, on one line; "" if none. The caller frees it. */
char *complaint_read(int fd);
