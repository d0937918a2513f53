#include "io/net/proof.h"

#include <blake2.h>

#include "base/encoding.h"

struct proof proof_digest(const char *key, const void *bytes, size_t size)
{
    uint8_t whole_key[BLAKE2B_KEYBYTES], digest[PROOF_SIZE / 2];
    blake2b(whole_key, key, NULL, sizeof whole_key, strlen(key), 0);
    blake2b(digest, bytes, whole_key, sizeof digest, size, sizeof whole_key);
    AUTO_BUF struct buf hex = {0};
    hex_encode(&hex, digest, sizeof digest);
    struct proof proof;
    memcpy(proof.hex, buf_text(&hex), sizeof proof.hex);
    return proof;
}

/* Each text keeps its NUL, so no two lists of them are the same bytes. */
static struct proof keyed_hash(const char *token, const char *const *texts)
{
    AUTO_BUF struct buf message = {0};
    for (; *texts; texts++)
        buf_add(&message, *texts, strlen(*texts) + 1);
    return proof_digest(token, message.data, message.size);
}

struct proof proof_of_hello(const char *token, const char *nonce, struct greeting greeting)
{
    return keyed_hash(token,
                      (const char *[]){"hello", nonce, greeting.job, greeting.job_uid, NULL});
}

struct proof proof_of_welcome(const char *token, const char *nonce, const char *challenge)
{
    return keyed_hash(token, (const char *[]){"welcome", nonce, challenge, NULL});
}

struct proof proof_of_request(const char *token, const char *challenge, const char *serial)
{
    return keyed_hash(token, (const char *[]){"request", challenge, serial, NULL});
}

struct proof proof_derive_token(const char *secret, const char *job, const char *job_uid)
{
    return keyed_hash(secret,
                      (const char *[]){"token", job ? job : "", job_uid ? job_uid : "", NULL});
}

struct proof proof_of_team(const char *main_token, const char *namespace)
{
    return keyed_hash(main_token, (const char *[]){"team", namespace, NULL});
}
