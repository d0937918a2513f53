/* The kinds of job: where each keeps its pods, and what its operator leaves them to be told. */
#pragma once

#include "job.h"

#define TO_SKIP "; to leave it as it is, label it rollcall: disabled"

/* NULL for a kind that we do not know. */
const struct kind *kind_of(struct editor *e, const struct node *object);
void list_kinds(struct buf *out);

void plan_job(struct job *job, struct node *spec);
void plan_statefulset(struct job *job, struct node *spec);
void plan_jobset(struct job *job, struct node *spec);
void plan_lws(struct job *job, struct node *spec);
void plan_volcano_job(struct job *job, struct node *spec);
void plan_mpijob(struct job *job, struct node *spec);
void plan_pytorchjob(struct job *job, struct node *spec);
void plan_runtime(struct job *job, struct node *spec);
void plan_trainjob(struct job *job, struct node *spec);
void plan_ray(struct job *job, struct node *spec);
void plan_rayjob(struct job *job, struct node *spec);

/* The number of a Job's pods, if they all run at once and know their index; or else 0. */
long count_indexed_pods(struct editor *e, struct node *spec, const char *default_mode);

/* Tells the pods their count, unless PET_NNODES does; `offer_count` does so regardless. */
void settle_count(struct pod *pod, long count, size_t line);
void offer_count(struct pod *pod, long count, size_t line);

/* The variable in which the user names the framework's coordinator, or NULL. */
struct node *own_coordinator(struct pod *pod);
void settle_chief(struct pod *pod, const char *stem, const char *subdomain);

void use_jobset_network(struct pod *pod, struct node *network);
