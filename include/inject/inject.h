/* `rollcall inject`: adds the sidecar and `rollcall run` to the jobs in Kubernetes manifests. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct manifest {
    const char *name; /* for messages */
    const char *text; /* YAML or JSON */
    size_t size;
};

/* A flag to pass on to the pods, where it becomes a variable. */
struct passed_flag {
    const char *name, *value;
    bool is_for_sidecar, is_for_run;
};

struct inject_config {
    const char *image;        /* NULL for the sidecar's definition's */
    const char *token_secret; /* NULL to add a Secret for each job */
    const char *collector_secret;
    const char *notify_secret; /* may be NULL */
    bool adds_service;
    const char *const *containers;
    size_t container_count;
    const struct passed_flag *flags;
    size_t flag_count;
};

/*
 * Fills `out` with YAML, and `notes` with lines for the user. A job that cannot be injected is
 * passed on as it is, unless the input has nothing else. After a refusal, use neither.
 */
bool inject_manifests(const struct manifest *manifests, size_t count,
                      const struct inject_config *config, struct buf *out, struct buf *notes,
                      struct error *err);
