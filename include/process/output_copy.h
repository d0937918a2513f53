/*
 * Stands between the command and its stdout or stderr, so that we see what it prints.
 *
 * A thread for each pipe does the copying, so a reader that stalls holds up only the command, as it
 * would without us. Every byte arrives, in order. A reader that closes gives the command SIGPIPE.
 * If the command's children keep the pipe open after it has ended, a small process of its own goes
 * on copying for them, and outlives us.
 */
#pragma once

#include "process/output_ring.h"

enum capture { CAPTURE_AUTO, CAPTURE_STDERR, CAPTURE_ALL, CAPTURE_NONE };

/* These index each array that has an entry for each stream. */
enum { STREAM_STDOUT, STREAM_STDERR, STREAMS };

struct output_copy;

/*
 * Sets each of `command_ends` to a descriptor for the command, or -1 for a stream that is left
 * alone. Streams that lead to one file share a pipe, and STREAM_STDERR's ring. The two descriptors
 * are eventfds: one wakes the rings' reader, and the other says that a stream has been flushed.
 */
struct output_copy *output_copy_new(enum capture capture, struct output_ring rings[STREAMS],
                                    int reader_event, int flush_event, int command_ends[STREAMS]);

/* Call once the command has its ends. */
void output_copy_start(struct output_copy *copy);

/* The command has ended. All that it wrote is in the rings when this returns, which it does at
 * once. */
void output_copy_finish(struct output_copy *copy);

/* Whether all that the command wrote has been passed on. */
bool output_copy_is_flushed(const struct output_copy *copy);

/* For a child that we have forked, which must not keep the pipes open. Takes NULL too. */
void output_copy_disown(const struct output_copy *copy);

/* A copy that is not flushed is left to its threads, until we exit. */
void output_copy_free(struct output_copy *copy);
