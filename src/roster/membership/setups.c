/* A digest of a value leaves this host only once it is keyed with the job's token. */
#include "base/text.h"
#include "chief_server.h"
#include "diagnosis/setup.h"
#include "io/net/proof.h"

static void key_digests(Setup *setup, const char *token)
{
    for (size_t i = 0; setup && i < setup->n_facts; i++) {
        char *value = fact_value(setup->facts[i]);
        if (*value != FACT_DIGEST && *value != FACT_DIGEST_OF_ID)
            continue;
        struct proof keyed = proof_digest(token, setup->facts[i], strlen(setup->facts[i]));
        memcpy(value + 1, keyed.hex, strnlen(value + 1, PROOF_SIZE - 1));
    }
}

void membership_pass_on_setups(struct membership *membership)
{
    Setups *setups = membership->run.setups.message;
    const char *token = token_current(membership->parts.token);
    if (!setups || membership->parts.token->is_pending ||
        (!token && placement_is_remote(&membership->placement)))
        return;
    token = token ? token : "";
    setups_bound(setups);
    key_digests(setups->at_launch, token);
    key_digests(setups->of_rank, token);
    struct error ignored;
    const struct task *task = identity_task(membership->parts.identity, &ignored);
    /* Digests under two keys differ whatever the values are, so the key is a part of the role. */
    setups->role =
        arena_printf(&membership->run.setups.arena, "%.8s %.200s",
                     proof_digest(token, "role", 4).hex, task && task->role ? task->role : "");
    kept_set(&membership->workload.setups, setups);
    membership->workload.setups_revision++;
    kept_set(&membership->run.setups, NULL);
}

const struct comparison *membership_comparison(const struct membership *membership)
{
    return membership->server ? chief_server_chief(membership->server)->comparison : NULL;
}
