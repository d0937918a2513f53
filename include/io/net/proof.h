/*
 * How two rollcalls show each other that they hold one token, which neither sends. A proof is keyed
 * BLAKE2b over a purpose and a text. docs/security.md has the exchange.
 */
#pragma once

#include "base/mem.h"

#define HELLO_PATH "/v1/roster/hello"
#define PROOF_HEADER "X-Rollcall-Proof"
/* What a chief answers to a caller that it trusts for being its own user, and not for a proof. */
#define WELCOME_OF_NEIGHBOUR "neighbour\n"

enum { NONCE_SIZE = 32 + 1, PROOF_SIZE = 64 + 1 };

struct proof {
    char hex[PROOF_SIZE];
};

/* Whom a caller expects to find. The texts are empty, and the rank 0, where there is none. */
struct greeting {
    const char *job, *job_uid;
    unsigned rank;
};

/* The caller's, that it wants this job; the chief's, that it is that job's; and a request's. */
struct proof proof_of_hello(const char *token, const char *nonce, struct greeting greeting);
struct proof proof_of_welcome(const char *token, const char *nonce, const char *challenge);
struct proof proof_of_request(const char *token, const char *challenge, const char *serial);

/* A job's token, from its user's secret. */
struct proof proof_derive_token(const char *secret, const char *job, const char *job_uid);

struct proof proof_of_team(const char *main_token, const char *namespace);

/* Stands for a value, which only a holder of the key can then try to guess. */
struct proof proof_digest(const char *key, const void *bytes, size_t size);
