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

/* Takes the page faults of the next otf2_write now, for a caller that would only be waiting. */
void otf2_write_warm_up(void);

/* Moves what otf2_write makes from one open folder to another. */
int otf2_write_move(int from_fd, int to_fd);

/*
 * Whether an allocation is for OTF2's second buffer of a file. Refused that, it writes each chunk
 * straight out, which spares a copy and half of a long run's peak memory.
 */
bool otf2_write_can_spare(size_t size);

/* Removes what otf2_write makes from an open folder. */
int otf2_write_remove(int folder_fd);
