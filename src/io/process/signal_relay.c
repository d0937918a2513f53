#include "io/process/signal_relay.h"

#include <signal.h>
#include <unistd.h>

#include "base/clock.h"

#define HOLD_TIME (50 * MILLISECOND)

static void start_missing_witnesses(struct signal_relay *relay)
{
    if (!relay->in_group.pid)
        witness_start(&relay->in_group, relay->arguments_end);
    if (!relay->outside_group.pid)
        witness_start(&relay->outside_group, relay->arguments_end);
}

void signal_relay_start(struct signal_relay *relay, char *arguments_end, int wake_event)
{
    relay->arguments_end = arguments_end;
    relay->in_group.wake_event = relay->outside_group.wake_event = wake_event;
    relay->outside_group.has_own_group = true;
    start_missing_witnesses(relay);
}

void signal_relay_stop(struct signal_relay *relay)
{
    witness_stop(&relay->in_group);
    witness_stop(&relay->outside_group);
    relay->held_count = 0;
}

static void pass_on_oldest(struct signal_relay *relay)
{
    const struct received_signal *signal = &relay->held[relay->first_held];
    relay->first_held = (relay->first_held + 1) % MOST_HELD_SIGNALS;
    relay->held_count--;
    bool is_in_our_group = getpgid(relay->command) == getpgrp();
    if (witness_has_seen(is_in_our_group ? &relay->in_group : &relay->outside_group, signal))
        return;
    if (signal->code == SI_QUEUE)
        sigqueue(relay->command, signal->number, (union sigval){.sival_int = signal->value});
    else
        kill(relay->command, signal->number);
    start_missing_witnesses(relay);
}

void signal_relay_add(struct signal_relay *relay, const struct received_signal *signal)
{
    if (relay->held_count == MOST_HELD_SIGNALS)
        pass_on_oldest(relay);
    relay->held[(relay->first_held + relay->held_count++) % MOST_HELD_SIGNALS] = *signal;
}

uint64_t signal_relay_flush(struct signal_relay *relay, uint64_t now)
{
    while (relay->held_count) {
        uint64_t due = relay->held[relay->first_held].time + HOLD_TIME;
        if (due > now)
            return due;
        pass_on_oldest(relay);
    }
    return 0;
}

void signal_relay_note_exit(struct signal_relay *relay, pid_t pid)
{
    if (pid != relay->in_group.pid && pid != relay->outside_group.pid)
        return;
    witness_stop(pid == relay->in_group.pid ? &relay->in_group : &relay->outside_group);
    start_missing_witnesses(relay);
}
