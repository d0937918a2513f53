/*
 * Passes each signal on to the command, unless it has had that one already.
 *
 * The command stays in our process group, so that a terminal treats it as it would alone. It then
 * gets what is sent to the group, or to every process of the task, from the sender. Two witnesses
 * tell those from a signal aimed at us: one is in our group, and the other is not, for a command
 * that has left it.
 */
#pragma once

#include "io/process/witness.h"

enum { MOST_HELD_SIGNALS = 256 };

struct signal_relay {
    pid_t command;
    char *arguments_end;
    struct witness in_group, outside_group;
    struct received_signal held[MOST_HELD_SIGNALS];
    size_t first_held, held_count;
};

/*
 * Call just before the command starts, and then set `command`. Look for signals whenever
 * `wake_event` has been written to.
 */
void signal_relay_start(struct signal_relay *relay, char *arguments_end, int wake_event);

/* Drops what it still holds. Fine on a zeroed one too. */
void signal_relay_stop(struct signal_relay *relay);

/* Holds the signal for a moment, since a scheduler that signals every process does so one at a
 * time. */
void signal_relay_add(struct signal_relay *relay, const struct received_signal *signal);

/* Passes on the signals that have been held for long enough. Returns when to call again, or 0. */
uint64_t signal_relay_flush(struct signal_relay *relay, uint64_t now);

/* A child has been reaped. If it was a witness, another takes its place. */
void signal_relay_note_exit(struct signal_relay *relay, pid_t pid);
