/* The workarounds for the faults and limits of OTF2, which docs/architecture.md lists. */
#pragma once

#include <otf2/otf2.h>
#include <stdbool.h>

/* Silences OTF2 and forgets any error so far. Call it before using the library. */
void otf2_error_reset(void);
/* The first error that OTF2 reported since the reset, with a message of common/fail.h; or 0. */
int otf2_error_check(void);

/* NULL on failure, and otf2_error_check then has the cause. */
OTF2_Reader *otf2_open(const char *anchor);
/* For a filler, below: an error leaves it as any other does. */
OTF2_Reader *otf2_open_again(const char *anchor);
/* Reads the global ones, and frees `reader` and `callbacks`. Returns their number, or -1. */
int64_t otf2_read_definitions(OTF2_Reader *reader, OTF2_GlobalDefReaderCallbacks *callbacks,
                              void *context);
/* `extension` is "evt" or "def". The caller frees it. */
char *otf2_location_file(const char *anchor, OTF2_LocationRef location, const char *extension);

/* A chunk's header and the marks of the end: an OTF2 file with no record. */
enum { OTF2_EMPTY_FILE_SIZE = 20 };
/* The size of an open .def or .evt file, 0 if it lacks its end, or a negative errno. */
int64_t otf2_whole_size(int fd);

typedef int otf2_filler(OTF2_Archive *archive, void *context);

/*
 * Creates `folder`/traces.otf2 and its companions, with `fill` writing the content. `fill` need
 * not check OTF2's results: an error there leaves it by longjmp, and is returned from here.
 * A definition may take `definition_room` bytes, and always 255 KiB.
 */
int otf2_write(const char *folder, size_t definition_room, otf2_filler *fill, void *context);
/* The same for an archive in another tool's form, whose creator is for `fill` to set. */
int otf2_write_foreign(const char *folder, uint64_t event_chunk_size,
                       uint64_t definition_chunk_size, otf2_filler *fill, void *context);

/*
 * For each writer, OTF2 searches all the locations that it has seen. But a location's files hold
 * its id in their names alone. So ask for a writer by this id, which most locations share, and
 * once it is closed give the file its name. `extension` is "evt" or "def".
 */
OTF2_LocationRef otf2_write_file_id(OTF2_LocationRef location);
int otf2_write_name_file(int folder_fd, OTF2_LocationRef location, const char *extension);
/*
 * For locations from `first` on whose local definitions are all alike: a link is far cheaper than a
 * file. If this gives false, the caller writes the file.
 */
bool otf2_write_link_definitions(int folder_fd, OTF2_LocationRef first, OTF2_LocationRef location);

/* Moves what otf2_write makes from one open folder to another. */
int otf2_write_move(int from_fd, int to_fd);

/* Removes what otf2_write makes from an open folder. */
int otf2_write_remove(int folder_fd);

/* Gives each text one global String definition, written when it is first used. */
struct otf2_strings {
    OTF2_GlobalDefWriter *writer;
    struct otf2_string *table;
    uint32_t count;
};

OTF2_StringRef otf2_strings_ref(struct otf2_strings *strings, const char *text);
/* For a short text that will hardly come again, and so is not remembered. */
OTF2_StringRef otf2_strings_once(struct otf2_strings *strings, const char *text);
void otf2_strings_free(struct otf2_strings *strings);
