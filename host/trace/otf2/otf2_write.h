/* Opens an OTF2 archive for writing in flat memory, and sees to its errors. */
#pragma once

#include <otf2/otf2.h>

/*
 * Creates `folder`/traces.otf2 and its companions, with `fill` writing the content. `fill` need
 * not check OTF2's results: an error there leaves it by longjmp, and is returned from here.
 * A definition may take `definition_room` bytes, and always 255 KiB.
 */
int otf2_write(const char *folder, size_t definition_room,
               int (*fill)(OTF2_Archive *archive, void *context), void *context);

/*
 * For each writer, OTF2 searches all the locations that it has seen. But a location's files hold
 * its id in their names alone. So ask for a writer by this id, which most locations share, and
 * once it is closed give the file its name. `extension` is "evt" or "def".
 */
OTF2_LocationRef otf2_write_file_id(OTF2_LocationRef location);
int otf2_write_name_file(int folder_fd, OTF2_LocationRef location, const char *extension);

/* Moves what otf2_write makes from one open folder to another. */
int otf2_write_move(int from_fd, int to_fd);

/* Removes what otf2_write makes from an open folder. */
int otf2_write_remove(int folder_fd);
