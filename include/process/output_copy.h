/*
 * Stands between the command and a pipe or a terminal, so that we see what it prints.
 *
 * The copying is done by a process in a session of its own. So what the command has written arrives
 * even if its process group is killed, and its children can write on after it has ended. A reader
 * that stalls holds up only the command, and a write that fails gives the command SIGPIPE.
 */
#pragma once

#include <sys/types.h>

#include "process/output_ring.h"

#define COPIER_TITLE "rollcall-output"

enum capture { CAPTURE_AUTO, CAPTURE_STDERR, CAPTURE_ALL, CAPTURE_NONE };

/* These index each array that has an entry for each stream. */
enum { STREAM_STDOUT, STREAM_STDERR, STREAMS };

/* Whether --capture asks for that stream. Two that lead to one place count as STREAM_STDERR. */
bool capture_takes(enum capture capture, int stream);
bool are_streams_joined(void);

struct output_copy {
    pid_t copier; /* 0 if there is none */
    int control;
};

/*
 * Sets each of `command_ends` to a descriptor for the command, which the caller closes, or to -1
 * for a stream that is left alone. The two events are eventfds: one wakes the rings' reader, and
 * the other says that the output has been flushed.
 */
struct output_copy output_copy_start(enum capture capture, struct output_ring rings[STREAMS],
                                     int reader_event, int flush_event, int command_ends[STREAMS]);

/* The command has ended. All that it wrote is in the rings when this returns. */
void output_copy_finish(const struct output_copy *copy);

void output_copy_note_exit(struct output_copy *copy, pid_t pid);

/* Whether all that the command wrote has been passed on. */
bool output_copy_is_flushed(const struct output_copy *copy);
