/*
 * Errors. A function returns 0 or a negative errno, and leaves a message for its thread that
 * names the cause and the remedy. Callers add context; the CLI prints it, once.
 */
#pragma once

/* Sets the message and returns -code. "%m" in the format stands for `code`. */
int fail(int code, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Puts "CONTEXT: " before the message, and returns `error`. */
int fail_context(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

const char *fail_message(void);
