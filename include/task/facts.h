/*
 * What a launcher's reader works with. Two rules keep the readers short:
 *
 * - The first value that a fact gets stands. The flags come first, so they override, and a reader
 *   lists a fact's sources from the best to the worst.
 * - The first error stands, and later calls are harmless, so a reader need not check each one.
 *
 * A name in upper case is a variable. Any other is a label or, failing that, an annotation.
 */
#pragma once

#include "task/task.h"

struct fact {
    long number;
    const char *text;
    const char *source; /* NULL while the fact is unknown */
    const char *wanted; /* the first variable or label that was tried in vain */
};

struct facts {
    struct fact job, job_uid, node, namespace, host, role, index, is_chief, node_rank, num_nodes;
    struct fact rank, world_size, local_rank, nproc_per_node;
    struct fact coordinator_host, coordinator_port, peers;
    bool needs_subdomain;         /* the peers' names are known, but not their DNS suffix */
    bool is_first_node_arbitrary; /* so it need not have rank 0 */
    bool is_not_a_node;           /* a reader, evaluator or the like, which has no rank */
};

/* How a launcher names nodes that it does not list: `first`, then STEM-I from `first_index`. */
struct peer_names {
    const char *first; /* may be NULL */
    const char *stem;  /* NULL if there is no rule */
    long first_index;
    long pods_per_job;  /* if above 0, the names are STEM-J-I */
    const char *suffix; /* unless the flags or the coordinator give one; NULL if unknown */
    const char *source;
};

struct detection {
    const struct task_inputs *inputs;
    const struct launcher *launcher;
    struct task *task;
    struct arena *arena;
    struct facts facts;
    struct peer_names peer_names;
    int starts_coordinator; /* UNKNOWN leaves it to the ranks */
    int is_slurm_step;      /* UNKNOWN until it has been asked */
    bool failed;
    struct error *err;
};

void detection_init(struct detection *d, const struct task_inputs *inputs, struct task *task,
                    struct error *err);

/* Fails the detection with "NAME: ...". */
void reject(struct detection *d, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);

/* The one way to a variable or label: trimmed, and NULL if it is unset or empty. */
const char *lookup(struct detection *d, const char *name);

/* UNKNOWN if it is unset. */
long lookup_number(struct detection *d, const char *name, long min, long max);
/* For a variable that is only a hint: UNKNOWN if it is unset or no number, and never refused. */
long peek_number(struct detection *d, const char *name);

/* These give NULL if it is unset. The caller releases the value. */
json_t *lookup_json(struct detection *d, const char *name, json_type type);
json_t *parse_json(struct detection *d, const char *name, const char *text, json_type type);

/* Hosts with commas or white space between them. */
struct host_list lookup_hosts(struct detection *d, const char *name);

/* Appends to `list`. */
void add_json_hosts(struct detection *d, const char *name, const json_t *array,
                    struct host_list *list);
void add_hosts(struct detection *d, const char *name, struct host_list more,
               struct host_list *list);

/* The place of `host` in the list, or UNKNOWN. */
long find_host(struct host_list list, const char *host);

/* The host of HOST[:PORT], or NULL. `port` may be NULL. */
const char *parse_host(struct detection *d, const char *name, const char *text, long *port);

/* These do nothing with NULL or UNKNOWN. */
void set_text(struct detection *d, struct fact *fact, const char *text, const char *source);
void set_number(struct fact *fact, long number, const char *source);
void set_role(struct detection *d, const char *role, const char *source);
void set_coordinator(struct detection *d, const char *address, const char *source);
void set_peers(struct detection *d, struct host_list peers, const char *source);

/* Gives `fact` the number and the source of `other`. */
void set_same(struct fact *fact, const struct fact *other);

/* These read a variable or label into a fact that is still unknown. */
void take_text(struct detection *d, struct fact *fact, const char *name);
void take_rank(struct detection *d, struct fact *fact, const char *name);
void take_count(struct detection *d, struct fact *fact, const char *name);
void take_role(struct detection *d, const char *name);
void take_coordinator(struct detection *d, const char *name);
void take_port(struct detection *d, const char *name);

/* Notes what would have supplied the fact, and says whether it is still unknown. */
bool want(struct detection *d, struct fact *fact, const char *name);

bool has_role(const struct detection *d, const char *role);

/* Each gives NULL or UNKNOWN for NULL, or for a name of another shape. */
const char *first_label(struct detection *d, const char *host);
const char *before_suffix(struct detection *d, const char *name, const char *suffix);
const char *before_ordinal(struct detection *d, const char *name);
long ordinal_of(const char *name);
