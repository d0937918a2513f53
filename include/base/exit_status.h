/* How a process ended, and what its exit code says of a signal. */
#pragma once

#include <stdbool.h>

/* A shell reports a command that a signal ended as EXIT_BY_SIGNAL plus the signal's number. */
enum { NO_CODE = -1, EXIT_BY_SIGNAL = 128 };

struct exit_status {
    int exit_code; /* or NO_CODE */
    int signal;    /* or 0 */
};

/* The signal that a shell or a launcher in between has turned into this code, or 0. */
int signal_in_exit_code(long code);

/* Whether a process gets this signal for a fault of its own. */
bool signal_is_crash(long number);
