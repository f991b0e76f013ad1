/*
 * The loader finds a plugin's thread-local variable with the program's malloc: at its first use,
 * and again after the program has loaded libraries. A tick may have interrupted that malloc. So
 * each thread gets its blocks as it begins, and on x86-64 the core's __tls_get_addr serves them.
 */
#pragma once

#include <stdbool.h>

struct tls_blocks;

/* Before any code of the namespace uses such a variable. */
void thread_locals_start(void);

/* Notes the libraries that have such variables. Call it once the plugins have started. */
void thread_locals_survey(void);

/* For the calling thread, in place of `*blocks`, which are NULL or those of one that is gone. */
bool thread_locals_prepare(struct tls_blocks **blocks, bool is_new_thread);
