/* Keeps the sidecar's diagnosis current, by one held request after another. */
#pragma once

#include "diagnosis/messages.h"
#include "io/net/remote.h"

struct diagnosis_watch;

struct diagnosis_watch *diagnosis_watch_new(struct remote *remote, void (*on_change)(void *),
                                            void *context);
void diagnosis_watch_free(struct diagnosis_watch *watch);

/* Asks again, since any answer on its way may be from before something that we have just told. */
void diagnosis_watch_restart(struct diagnosis_watch *watch);

/* NULL until the first answer after a start or restart. */
const Diagnosis *diagnosis_watch_latest(const struct diagnosis_watch *watch);

/* Whether the sidecar has said that it has none, since there is no roster. */
bool diagnosis_watch_is_refused(const struct diagnosis_watch *watch);
