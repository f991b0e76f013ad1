/* A parameter's values, where YAML would silently read a list otherwise than people mean it. */
#pragma once

#include <yaml.h>

#include "base/text.h"

/* Fails with the cause if the list, or the single value, is likely to mean something else. */
int values_check(yaml_document_t *document, const yaml_node_t *list);

/* If `text` is a range such as 1..4, adds its numbers and returns 1. Returns 0 if it is none. */
int values_add_range(struct strings *values, const char *text, size_t most);
