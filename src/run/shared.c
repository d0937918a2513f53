#include "shared.h"

#include "base/random.h"

uint64_t command_id_new(void)
{
    return random_number() >> 11 | 1;
}

void shared_begin_restart(struct shared *shared)
{
    for (int i = 0; i < STREAMS; i++) {
        shared->output_start[i] = shared->rings[i].written;
        shared->rings[i].has_ended = false;
    }
    shared->restarts++;
    shared->command_pid = 0;
    shared->ticket = 0;
    shared->stopped_ns = 0;
    shared->exit_code = shared->signal = 0;
    shared->has_ended = false;
    shared->may_start = false;
    shared->has_seen_end = false;
    shared->has_last_words = false;
    shared->wants_restart = false;
    shared->command_id = command_id_new();
}
