/*
 * Stands between the command and a pipe or a terminal, so that we see what it prints.
 *
 * The copying is done by a process in a session of its own. So what the command has written arrives
 * even if its process group is killed, and its children can write on after it has ended. A reader
 * that stalls holds up only the command, and a write that fails gives the command SIGPIPE.
 */
#pragma once

#include <sys/types.h>

#include "io/process/output_ring.h"

#define COPIER_TITLE "rollcall-output"

enum capture { CAPTURE_AUTO, CAPTURE_STDERR, CAPTURE_ALL, CAPTURE_NONE };

/* These index each array that has an entry for each stream. */
enum { STREAM_STDOUT, STREAM_STDERR, STREAMS };

/* Whether --capture asks for that stream. Two that lead to one place count as STREAM_STDERR. */
bool capture_takes(enum capture capture, int stream);
bool are_streams_joined(void);

struct output_copy {
    struct output_ring *rings;
    int reader_event, runner_event; /* eventfds, which wake the rings' reader and us */

    int sources[STREAMS]; /* -1 for a stream that is not copied */
    int control;
    pid_t copier; /* 0 if there is none */
    int starts;
};

/*
 * Set the first three fields before this. It sets each of `command_ends` to a descriptor for the
 * command, which the caller closes, or to -1 for a stream that is left alone.
 */
void output_copy_start(struct output_copy *copy, enum capture capture, int command_ends[STREAMS]);

/* Call once the command has started, and at each `runner_event`. It lets go of ended streams. */
void output_copy_review(struct output_copy *copy);

/* A copier that is stopped is continued, and one that is killed is replaced. */
void output_copy_note_wait(struct output_copy *copy, pid_t pid, int status);

/* The command has ended. All that it wrote is in the rings when this returns. */
void output_copy_finish(struct output_copy *copy);

/* Whether all that the command wrote has been passed on. */
bool output_copy_is_flushed(const struct output_copy *copy);

/* For a child that we have forked, which must not keep the pipes open. */
void output_copy_disown(const struct output_copy *copy);
