/* What the routes under /v1/runs share: finding a run, and committing a write to it. */
#pragma once

#include "durable.h"
#include "runs/store.h"

#define RUN "/v1/runs/{id}"
#define ATTEMPT RUN "/attempts/{attempt_id}"

enum { RUN_ID_SEGMENT = 2, ATTEMPT_ID_SEGMENT = 4 };

/*
 * All runs, for reading: a member's copy of the job's run is among them. Fails rather than show a
 * store that --state-dir has not filled yet.
 */
const struct store *whole_store(struct http_request *request, struct error *err);

/*
 * A read waits while the state directory loads, and briefly while it syncs the job's run. A member
 * is sent all of that run only once someone asks, so a first read waits for that too.
 */
bool runs_are_late(struct http_request *request);
bool hold_for_runs(struct http_request *request, struct error *err);

/* Only a GET finds the copy. */
struct run *requested_run(const struct http_request *request, struct error *err);

/* A version is a revision plus one, since 0 means none. */
uint64_t store_version(struct http_request *request);

/* A version that changes only when a run or an attempt does. */
uint64_t records_version(struct http_request *request);

/* When any of the requested run's parts of these kinds last changed. */
uint64_t version_of_parts(struct http_request *request, unsigned kinds);

/* Leaves *limit alone if the request gives none. */
bool requested_limit(const struct http_request *request, size_t *limit, struct error *err);

enum format { FORMAT_JSON, FORMAT_PROTO, FORMAT_EXPORT, FORMAT_EXPORT_2 };

/* Reads ?format=, ?schema= and Accept. Leaves *format alone if the request asks for none. */
bool requested_format(const struct http_request *request, enum format *format, struct error *err);

/* `run` is given when the record is a run's, whose JSON has its attempts too. */
bool reply_with_record(struct http_request *request, struct part *record, const struct run *run,
                       struct error *err);

bool reply_about_run(struct http_request *request, void (*render)(struct buf *, const struct run *),
                     struct error *err);

char *make_id(struct http_request *request);
void *read_record(struct http_request *request, const MessageType *type, struct error *err);

/* An id that the body leaves out is the path's. */
bool agree_with_path(const struct http_request *request, size_t segment, const char *field,
                     char **id, struct error *err);

enum store_quota quota_for(enum part_kind kind, int status);

/*
 * Commits the open changes if the write `succeeded`, and else rolls them back. A write that we had
 * no room or no disk for renews the lease too: its driver is alive.
 */
bool finish_write(struct http_request *request, const char *run_id, bool succeeded,
                  enum store_quota quota, struct error *err);

/* Answers an accepted write with the run, or with its attempt if one is named. */
bool acknowledge(struct http_request *request, unsigned status, const char *run_id,
                 const char *attempt_id);

/* The time at which the window of ?since= begins, or 0. */
bool requested_since(const struct http_request *request, uint64_t *since_ns, struct error *err);

/* With ?since=, an answer also changes as its window moves. */
uint64_t version_in_window(const struct http_request *request, uint64_t version);
