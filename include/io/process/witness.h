/*
 * A process that does nothing but receive signals. If it has had the same one as we have, from the
 * same sender, then that signal was not aimed at us alone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* `pkill rollcall` must not reach it, or we would think that the command had been signalled too. */
#define WITNESS_TITLE "signal-witness"

struct received_signal {
    int number, code, value;
    pid_t sender;
    uint64_t sent_after, time; /* on the steady clock; it came between the two */
};

struct witness {
    pid_t pid; /* 0 if there is none */
    int socket;
    int wake_event; /* an eventfd of ours, which it writes to at each signal */
    bool has_own_group;
};

/* `arguments_end` is the end of our command line, which the witness wipes from its own. */
void witness_start(struct witness *witness, char *arguments_end);
void witness_stop(struct witness *witness);

/* A witness that does not answer is stopped, and has seen nothing. */
bool witness_has_seen(struct witness *witness, const struct received_signal *signal);

/* Reads one signal from a signalfd that does not block, and that was empty at `sent_after`. */
bool signal_receive(int fd, uint64_t sent_after, struct received_signal *signal);
