/* Storing a run's or an attempt's record together with the history entry that it calls for. */
#pragma once

#include "runs/store.h"

/*
 * Stores the record as given. If its status or detail is new, history gains an entry: dated by the
 * record if it has just begun or ended, else by `time_ns`. `event_id` is an export log's, or NULL.
 */
bool history_put_record(struct store *store, void *record, uint64_t time_ns, const char *event_id,
                        struct error *err);

/* Adds an entry with the run's present status, and leaves its record as it is. */
bool history_add_remark(struct store *store, const struct run *run, const char *text,
                        uint64_t time_ns, struct error *err);

/* Stores an entry from a snapshot, unless the run has it already. */
bool history_merge(struct store *store, HistoryEntry *entry, struct error *err);

/* Adds up how long the run has spent in each status, over the history that is kept. */
void history_time_in_status(const struct run *run, uint64_t now, uint64_t spent[RUN_STATUSES]);

/* When the run's own status or detail last changed; its start, if that is not on record. */
uint64_t history_last_change(const struct run *run);

/* Whether the run took any status but RUNNING between those two times. */
bool history_has_pause(const struct run *run, uint64_t from_ns, uint64_t to_ns);
