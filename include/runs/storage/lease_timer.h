/* Aborts runs as their leases run out. */
#pragma once

#include "io/loop/timer.h"
#include "runs/store.h"

struct lease_timer;

struct lease_timer *lease_timer_new(struct event_base *loop, struct store *store);
void lease_timer_free(struct lease_timer *timer);

/* A write to this run was accepted: its lease starts again. */
void lease_timer_renew(struct lease_timer *timer, struct run *run);

/* Runs were loaded or imported, so every lease is looked at on the loop's next turn. */
void lease_timer_review(struct lease_timer *timer);
