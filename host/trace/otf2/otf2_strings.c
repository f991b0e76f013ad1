#include "trace/otf2/otf2_strings.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

/* A definition must fit into one chunk. */
enum { LONGEST_TEXT = OTF2_CHUNK_SIZE_MIN - 1024 };

struct otf2_string {
    OTF2_StringRef ref;
    UT_hash_handle hh;
    char text[];
};

OTF2_StringRef otf2_strings_once(struct otf2_strings *strings, const char *text)
{
    OTF2_GlobalDefWriter_WriteString(strings->writer, strings->count, text);
    return strings->count++;
}

OTF2_StringRef otf2_strings_ref(struct otf2_strings *strings, const char *text)
{
    size_t length = strnlen(text, LONGEST_TEXT);
    while (length && (text[length] & 0xC0) == 0x80)
        length--; /* never cut within a character */

    struct otf2_string *string;
    HASH_FIND(hh, strings->table, text, length, string);
    if (string)
        return string->ref;
    string = xcalloc(1, sizeof *string + length + 1);
    memcpy(string->text, text, length);
    string->ref = otf2_strings_once(strings, string->text);
    HASH_ADD_KEYPTR(hh, strings->table, string->text, length, string);
    return string->ref;
}

void otf2_strings_free(struct otf2_strings *strings)
{
    HASH_FREE(strings->table, free);
}
