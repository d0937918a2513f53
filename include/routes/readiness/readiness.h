/* The conditions of /readyz and /v1/wait, and the requests that wait for them. */
#pragma once

#include "io/http/request.h"
#include "io/net/dns.h"
#include "roster/membership/membership.h"
#include "runs/storage/state_dir.h"
#include "task/identity/identity.h"

/* Where the answers come from. `state_dir` may be NULL. */
struct readiness_sources {
    const struct identity *identity;
    struct membership *membership;
    const struct store *store;
    struct state_dir *state_dir;
};

struct readiness;

struct readiness *readiness_new(struct resolver *resolver, struct readiness_sources sources);
void readiness_free(struct readiness *readiness);

/* Some source has changed, so the waiters are looked over. */
void readiness_review(struct readiness *readiness);

/* Whether every `for` holds now. Anyone may ask, so the error names conditions and nothing else. */
bool readiness_check(struct readiness *readiness, const struct target *target, struct error *err);

/* Sets *is_over if every `for` holds. Otherwise holds the request, or fails once time is up. */
bool readiness_wait(struct readiness *readiness, struct http_request *request, uint64_t timeout,
                    bool *is_over, struct error *err);
