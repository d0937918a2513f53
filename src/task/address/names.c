#include "names.h"

#include <blake2.h>

#include "base/encoding.h"
#include "base/text.h"
#include "task/address/address.h"

#define RELEASE_PREFIX "miles-run-"

enum {
    MAX_DOMAIN_LENGTH = 253,
    MAX_RUN_ID_AND_INSTANCE = 32,
    REVISION_SUFFIX_LENGTH = 11, /* Kubernetes adds this much to a StatefulSet's name in a label */
    DIGEST_BYTES = 6,
    DIGEST_SUFFIX_LENGTH = 1 + 2 * DIGEST_BYTES,
    SHORTEST_RELEASE_PREFIX = DIGEST_SUFFIX_LENGTH + 2,
};

static bool is_label(const char *name, size_t length)
{
    return length && strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-") >= length &&
           name[0] != '-' && name[length - 1] != '-';
}

static bool is_component(const char *word, size_t length)
{
    static const char *const components[] = {"all", "primary", "trainer", "inference"};
    for (size_t i = 0; i < COUNT_OF(components); i++)
        if (strlen(components[i]) == length && memcmp(word, components[i], length) == 0)
            return true;
    return false;
}

/* The last of the hyphen-separated words that is a component, or NULL. */
static const char *last_component(const char *words)
{
    const char *found = NULL;
    for (const char *word = words, *end;; word = end + 1) {
        end = strchrnul(word, '-');
        if (is_component(word, (size_t)(end - word)))
            found = word;
        if (!*end)
            return found;
    }
}

bool name_check_label(const char *name, size_t max_length, struct error *err)
{
    size_t length = strlen(name);
    if (!is_label(name, length))
        return fail(err, ERR_MALFORMED,
                    "expected lower-case letters, digits and inner hyphens, got \"%.100s\"", name);
    return length <= max_length ||
           fail(err, ERR_MALFORMED, "expected at most %zu characters, got %zu in \"%.100s\"",
                max_length, length, name);
}

bool name_check_domain(const char *domain, struct error *err)
{
    for (const char *label = domain, *end;; label = end + 1) {
        end = strchrnul(label, '.');
        if (!is_label(label, (size_t)(end - label)) || end - label > MAX_LABEL_LENGTH ||
            end - domain > MAX_DOMAIN_LENGTH)
            return fail(err, ERR_MALFORMED,
                        "expected a domain such as cluster.local, got \"%.100s\"", domain);
        if (!*end)
            return true;
    }
}

bool name_check_component(const char *component, struct error *err)
{
    return is_component(component, strlen(component)) ||
           fail(err, ERR_MALFORMED, "expected all, primary, trainer or inference, got \"%.100s\"",
                component);
}

bool name_check_instance(const char *instance, const char *run_id, struct error *err)
{
    if (!name_check_label(instance, MAX_LABEL_LENGTH, err))
        return false;
    if (strlen(instance) + (run_id ? strlen(run_id) : 1) > MAX_RUN_ID_AND_INSTANCE)
        return fail(err, ERR_MALFORMED,
                    "\"%s\" is too long: an instance and the run id have %d characters together",
                    instance, MAX_RUN_ID_AND_INSTANCE);
    return !last_component(instance) ||
           fail(err, ERR_MALFORMED,
                "no word of an instance may be all, primary, trainer or inference, got \"%s\"",
                instance);
}

const char *name_of_release(struct arena *arena, const char *run_id, const char *component,
                            const char *instance)
{
    return arena_printf(arena, RELEASE_PREFIX "%s-%s%s%s", run_id, component, instance ? "-" : "",
                        instance ? instance : "");
}

/* A name that is too long keeps its start, and ends in a digest of the whole. */
static const char *fit(struct arena *arena, const char *name, size_t budget)
{
    if (strlen(name) <= budget)
        return name;
    uint8_t digest[DIGEST_BYTES];
    blake2b(digest, name, NULL, sizeof digest, strlen(name), 0);
    AUTO_BUF struct buf hex = {0};
    hex_encode(&hex, digest, sizeof digest);

    size_t kept = budget - DIGEST_SUFFIX_LENGTH;
    kept -= name[kept - 1] == '-';
    return arena_printf(arena, "%.*s-%s", (int)kept, name, buf_text(&hex));
}

const char *name_of_pool(struct arena *arena, const char *release, const char *pool,
                         size_t cell_index_digits)
{
    size_t budget = MAX_LABEL_LENGTH - REVISION_SUFFIX_LENGTH - (1 + cell_index_digits);
    pool = fit(arena, pool, budget - SHORTEST_RELEASE_PREFIX);
    return arena_printf(arena, "%s-%s", fit(arena, release, budget - strlen(pool) - 1), pool);
}

char *address_run_id_of_release(const char *release)
{
    const char *run_id = release ? text_after(release, RELEASE_PREFIX) : NULL;
    const char *component = run_id ? last_component(run_id) : NULL;
    if (!component || component - run_id < 2)
        return NULL;
    return xstrndup(run_id, (size_t)(component - run_id - 1));
}
