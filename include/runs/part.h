/*
 * One message of a run, packed and never changed: a change makes a new part. So whatever is derived
 * from a part, such as its JSON, can be kept with it and never goes stale.
 */
#pragma once

#include "codec/codec.h"

/* These numbers are stored on disk. The kinds are in the order of Snapshot's lists. */
enum part_kind {
    PART_RUN,
    PART_ATTEMPT,
    PART_HISTORY,
    PART_PROGRESS,
    PART_SERIES,
    PART_LEASE,
    PART_DIAGNOSIS,
    PART_ORIGIN,
    PART_KINDS,
};

enum { PART_FIELD_OFFSET = 4, RAY_SCHEMA_VERSION = 4 };

struct part {
    enum part_kind kind;
    int status; /* of a run or attempt, or the run's in a history entry; of a diagnosis, the kind of
                   its cause, if a machine may be to blame */
    bool has_extras;   /* STYLE_RECORD would lose something, such as imported panels */
    bool is_followed;  /* of a lease: its run came from a followed log */
    uint32_t alive;    /* an attempt's live workers */
    uint64_t time_ns;  /* when a run or attempt started, a history entry or progress was made, or a
                          diagnosis's trouble began */
    uint64_t end_ns;   /* when a run or attempt ended, or 0 */
    uint64_t lease_ns; /* of a lease */
    const char *key;   /* an attempt's id, also of a diagnosis; a series' name, a history entry's
                          event id; else "" */
    /* A run's name and detail in lower case; an origin's namespace; a cause's node; an attempt's
     * nodes, with a newline after each. */
    const char *text;
    bool is_pushed;            /* of an origin */
    uint8_t term_count;        /* see part_term() */
    uint8_t state, cause_kind; /* of a diagnosis; the second is 0 if it has no cause */
    uint32_t gpus;             /* of a diagnosis's attempt */
    int64_t slot;              /* its place in the state directory, which a replacement inherits */
    uint64_t revision;         /* of the store, when the part was put there */
    size_t charged_bytes;      /* what it counts against the limit on total state */
    size_t put_by;             /* its place among the store's changes, while that change is open */
    uint32_t appends;          /* how many versions of a series in a row have only added points */
    uint32_t appended_points;  /* by this version */
    _Atomic(struct view *) views; /* see render.c */
    size_t size;
    uint8_t bytes[];
};

struct view {
    struct view *next;
    int name;
    size_t size;
    char text[];
};

const MessageType *part_type(enum part_kind kind);
enum part_kind part_kind_of(const ProtobufCMessage *message);
const char *part_run_id_of(const ProtobufCMessage *message);

/* Checks the message against the limits, and stamps a record with the schema that we write. */
struct part *part_new(ProtobufCMessage *message, struct error *err);
struct part *part_copy(const struct part *part);
void part_free(struct part *part);

__attribute__((returns_nonnull)) void *part_unpack(const struct part *part, struct arena *arena);

/* What the list can be filtered by: a run's name and status, an origin's namespace and labels. */
enum term_kind { TERM_NAME, TERM_STATUS, TERM_NAMESPACE, TERM_LABEL };

/* A hash. A label's text is KEY=VALUE. */
uint64_t term_of(enum term_kind kind, const char *text);

/* An origin's first term is its namespace's. */
uint64_t part_term(const struct part *part, size_t index);

/* Either may be NULL, which has no terms. */
bool part_terms_equal(const struct part *a, const struct part *b);

/* Adds one of a snapshot's entries: the message, as the field of its kind. */
void part_add_as_field(struct buf *out, enum part_kind kind, const void *bytes, size_t size);

/* One of the message's own fields of text, without unpacking it. Empty if it is absent. */
const char *part_text_field(const struct part *part, uint32_t number, struct arena *arena);

bool part_equal(const struct part *a, const struct part *b);

/* Whether this run or attempt is FINISHED, ERRORED or ABORTED. */
bool part_has_ended(const struct part *part);
bool status_is_final(enum part_kind kind, int status);

/* Of a run or an attempt. NULL for a record that was stored without one. */
const char *status_name(enum part_kind kind, int status);
