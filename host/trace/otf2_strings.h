/* Gives each text one global String definition, written when it is first used. */
#pragma once

#include <otf2/otf2.h>

struct otf2_strings {
    OTF2_GlobalDefWriter *writer;
    struct otf2_string *table;
};

OTF2_StringRef otf2_strings_ref(struct otf2_strings *strings, const char *text);
void otf2_strings_free(struct otf2_strings *strings);
