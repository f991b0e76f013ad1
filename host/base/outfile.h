/*
 * Output that appears whole or not at all. It is written under a temporary name beside its own,
 * which is removed on failure, at exit, and on a signal that would end the program.
 * For one thread, with one output at a time.
 *
 *     CLEANUP(outfile_discard) struct outfile out = {0};
 *     int error = outfile_open(&out, path);
 *     ... write to out.stream, checking nothing ...
 *     return outfile_commit(&out);
 */
#pragma once

#include <stdio.h>

struct outfile {
    FILE *stream;    /* NULL for a folder */
    char *temporary; /* NULL where the stream is written in place */
    char *path;
};

/* Replaces a file. "-" is standard output; that, a device and a FIFO are written in place. */
int outfile_open(struct outfile *out, const char *path);

/* For a folder, which must be absent or empty. Fill out->temporary. */
int outfile_open_folder(struct outfile *out, const char *path);

/* Fails if any write did; otherwise gives the output its name. */
int outfile_commit(struct outfile *out);

/* Frees `out`, and removes what was not committed. */
void outfile_discard(struct outfile *out);

/* Fails if `path` names something that metrihost stored in `input`, a run, job or campaign. */
int outfile_spare_input(const char *path, const char *input);
