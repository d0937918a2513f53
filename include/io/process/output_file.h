/*
 * A plain file that the command has as stdout or stderr. The command keeps that very descriptor, so
 * the file behaves as it does without us, and we read it back.
 */
#pragma once

#include "io/process/output_copy.h"

/* It may be in shared memory, so that a new reader takes up where the last one stopped. */
struct output_file {
    int reader;     /* -1 if the stream is no file that we read */
    int writers[2]; /* the command's descriptors for it, which show how far it has written */
    off_t position, written_to;
    bool is_shared; /* something other than the command writes to it too */
};

/* Call before any child is started. */
void output_file_open(struct output_file *file, enum capture capture, int stream);

/* The command is about to start, so what the file holds is not its own. */
void output_file_skip_past(struct output_file *file);

/* These two can block, so call them from a worker. */

/* Adds what is new, without the lines that rollcall has printed. */
void output_file_read(struct output_file *file, struct buf *out);

/* Looks for writers that are neither above nor below `runner` in the tree of processes. */
void output_file_find_sharers(struct output_file *file, pid_t runner);
