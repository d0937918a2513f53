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
void plan_pytorchjob(struct job *job, struct node *spec);
void plan_runtime(struct job *job, struct node *spec);
void plan_trainjob(struct job *job, struct node *spec);
void plan_ray(struct job *job, struct node *spec);
void plan_rayjob(struct job *job, struct node *spec);

void use_jobset_network(struct pod *pod, struct node *network);
