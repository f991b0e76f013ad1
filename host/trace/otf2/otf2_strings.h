/* Gives each text one global String definition, written when it is first used. */
#pragma once

#include <otf2/otf2.h>

struct otf2_strings {
    OTF2_GlobalDefWriter *writer;
    struct otf2_string *table;
    uint32_t count;
};

OTF2_StringRef otf2_strings_ref(struct otf2_strings *strings, const char *text);
/* For a short text that will hardly come again, and so is not remembered. */
OTF2_StringRef otf2_strings_once(struct otf2_strings *strings, const char *text);
void otf2_strings_free(struct otf2_strings *strings);
