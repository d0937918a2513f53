/*
 * What the parts of `inject` share. A kind's function (kinds.h) finds a job's pods and says what
 * they cannot learn by themselves. Each pod then gets the sidecar (sidecar.c) and `rollcall run`
 * (trainer.c), and the job gets the objects that those need (objects.c).
 */
#pragma once

#include <jansson.h>

#include "inject/inject.h"
#include "node.h"

#define SIDECAR_NAME "rollcall"
#define RUN_PREFIX "/opt/rollcall/rollcall, run, --"

/* One use of the command. */
struct injection {
    struct editor *e;
    const struct inject_config *config;
    struct node *definition; /* the pod's spec in k8s/sidecar/sidecar.yaml */
    struct node *objects;    /* the Services, Secrets and runtimes, given and added */
    json_t *object_places;   /* where each is in `objects` */
    bool *was_container_found;
    size_t job_count, pod_count;
    size_t object_count, refused_count;
    struct error first_refusal;
};

struct job {
    struct injection *injection;
    struct editor *e;
    const struct kind *kind;
    struct node *object;
    const char *name;       /* NULL if the API server is to make one from generateName */
    struct node *additions; /* the objects to write before it */
    struct pod *pods;
    bool is_changed;          /* though it has no pods of its own */
    const char *own_name;     /* for the objects that it is given */
    const char *token_secret; /* once that is settled */
};

/* A pod template. Its nodes can be edited. */
struct pod {
    struct pod *next;
    struct job *job;
    struct node *template, *spec;
    struct node *trainer;   /* NULL if no command is to be wrapped */
    struct node *sidecar;   /* the user's own entry at first, which may have only its name */
    struct node *variables; /* what the sidecar needs beyond its definition */
    struct node *mounts;    /* the mounts that it needs beyond its definition */
    bool needs_names;       /* of other pods, from the cluster's DNS */
    bool counts_other_jobs; /* its roster has pods of other objects too */
};

struct kind {
    const char *group, *name;
    const char *spec;    /* the path to what `plan` reads */
    const char *trainer; /* the training container's name, if the operator has one for it */
    void (*plan)(struct job *job, struct node *spec);
};

/* pod.c */

/* Whether this object or template is labelled `rollcall: disabled`. */
bool is_disabled(struct editor *e, const struct node *object);

bool is_enabled(struct editor *e, const struct node *object);

/* Adds the pod template `key` of `holder` to the job. NULL if it is disabled, or was refused. */
struct pod *pod_open(struct job *job, struct node *holder, const char *key);

/* Makes each of these pods a job of its own, since they have no ranks among each other. */
void pod_stand_alone(struct pod *pod);

bool pod_is_on_host_network(const struct pod *pod);
struct node *find_variable(struct editor *e, struct node *container, const char *name);
struct node *new_variable(struct editor *e, const char *name, const char *value);
const char *variable_of_flag(struct editor *e, const char *flag);

/* Gives the container a variable, unless it has that already. A different value gets a note. */
void offer_variable(struct editor *e, struct node *container, struct node *variable);

/* Has the sidecar take this flag, unless it is given one of its own. */
void pod_offer_flag(struct pod *pod, const char *flag, const char *value);

/* The mount that holds this path, or NULL. */
struct node *find_mount(struct editor *e, struct node *container, const char *path);

/* Adds an emptyDir, unless the pod has a volume of that name. */
void pod_offer_volume(struct pod *pod, const char *name);

/* resources.c */

bool asks_for_accelerators(struct editor *e, struct node *container);

/* Gives the sidecar the definition's resources, as far as they leave the pod's admission alone. */
void settle_resources(struct pod *pod, struct node *defined);

/* sidecar.c */

/* Reads the definition that is built in. */
struct node *sidecar_definition(struct editor *e);

/* The value that the sidecar's own arguments give a flag, or NULL. */
const char *sidecar_argument(const struct pod *pod, const char *flag);

/* Whether the sidecar has this flag so far, as an argument or a variable. */
bool sidecar_has_flag(const struct pod *pod, const char *flag);

/* The Secret that the pod's own volume for the token names, or NULL. */
const char *own_token_secret(const struct pod *pod);

void add_sidecar(struct pod *pod);
long sidecar_port(const struct pod *pod);

/* trainer.c */

/* Whether the command or the arguments of this container or TrainJob call `rollcall run`. */
bool calls_rollcall_run(struct editor *e, struct node *container);

/* As pod_open(), and chooses the container whose command is to be wrapped. */
struct pod *open_training_pod(struct job *job, struct node *holder, const char *key,
                              bool needs_names);

/* What `run` is given for this flag, by inject or in the container's own variables; or NULL. */
const char *trainer_flag(const struct pod *pod, const char *flag);
bool trainer_has_barrier(const struct pod *pod);

/* Puts the words, up to a NULL, before the command of this container or TrainJob. */
void prefix_command(struct editor *e, struct node *container, const char *const *words);

void wrap_trainer(struct pod *pod);

/* failure_policy.c */

/* With --exit-codes advice, has `fix` fail the job at once. Returns whether the Job now does. */
bool add_job_failure_policy(struct pod *pod, struct node *job_spec);
void add_jobset_failure_policy(struct editor *e, struct node *spec);

/* objects.c */

/* Takes note of an object that a job may refer to. */
void index_object(struct injection *injection, struct node *object);

/* The one of that kind and name in the input, in any namespace; or NULL. */
struct node *find_given_object(struct job *job, const char *kind, const char *name);

/* The name of the job's Secret, which is added if need be. */
const char *provide_token_secret(struct job *job);

/*
 * Sees to it that the pod has a headless Service, whose name is `key` in `holder`, and returns that
 * name; or NULL, if we may add none. `selector` is one that the pods match without us, or NULL.
 */
const char *provide_service(struct pod *pod, struct node *holder, const char *key,
                            struct node *selector);

/* With a barrier `run` holds the command back, so a pod that must be ready first may wait for ever.
 */
void refuse_readiness_probe(struct pod *pod, const char *reason);
