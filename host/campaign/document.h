/* One YAML document of bounded size and depth. Messages name the line. */
#pragma once

#include <yaml.h>

#include "base/text.h"

enum { DOCUMENT_MOST_BYTES = 1 << 20 };

/*
 * After success the document has a root, and the caller deletes it. A backslash that ends a line
 * within a value continues it, as in a shell.
 */
int document_load(const char *bytes, size_t size, yaml_document_t *document);

/* The text of a scalar without quotes, or NULL. */
const char *document_plain_text(const yaml_node_t *node);

/* values.c: lists of a parameter's values that YAML would read otherwise than people mean them. */

/* Fails with the cause if the list, or the single value, is likely to mean something else. */
int values_check(yaml_document_t *document, const yaml_node_t *list);

/* For a range such as 1..4 or 1..64 times 2, adds its numbers and returns 1; otherwise 0. */
int values_add_range(struct strings *values, const char *text, size_t most);
