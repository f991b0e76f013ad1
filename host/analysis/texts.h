/* A pool of strings, each kept once, so that equal ones have one address. NULL is an empty pool. */
#pragma once

struct texts;

/* Gives NULL for NULL. */
const char *texts_keep(struct texts **pool, const char *text);
const char *texts_format(struct texts **pool, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void texts_free(struct texts **pool);
