/* One YAML document of bounded size and depth. Messages name the line. */
#pragma once

#include <yaml.h>

enum { DOCUMENT_MOST_BYTES = 1 << 20 };

/*
 * After success the document has a root, and the caller deletes it. A backslash that ends a line
 * within a value continues it, as in a shell.
 */
int document_load(const char *bytes, size_t size, yaml_document_t *document);

/* The text of a scalar without quotes, or NULL. */
const char *document_plain_text(const yaml_node_t *node);
