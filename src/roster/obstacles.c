/* Who is missing from the roster, and who keeps the barrier closed, in words. */
#include "rules.h"

/* Empties the text if it is out of date, and says so. */
static bool must_renew(const struct chief *chief, struct cached_text *cached)
{
    if (cached->text.size && cached->revision == chief->state_revision)
        return false;
    cached->text.size = 0;
    cached->revision = chief->state_revision;
    cached->made_at = chief->now;
    return true;
}

const char *chief_missing_text(struct chief *chief)
{
    if (must_renew(chief, &chief->missing))
        roster_describe_missing(&chief->missing.text, &chief->roster, &chief->nodes);
    return buf_text(&chief->missing.text);
}

/* What keeps a rank that is here from starting, or NULL. */
static const char *obstacle_of(const void *context, size_t rank)
{
    const struct chief *chief = context;
    const struct rank_holder *holder = &chief->holders[rank];
    bool is_released = chief->holders[0].stage == STAGE_RELEASED;
    if (holder->traits >> TRAIT_UNANSWERED & 1 && is_released)
        return "released, and not heard to start";
    if (holder->traits >> TRAIT_READY & 1 || is_released)
        return NULL;
    if (holder->stage == STAGE_RELEASED || holder->stage == STAGE_STARTED)
        return "still running an earlier command";
    return holder->has_finished ? "finished, with no next command waiting"
                                : "with only a sidecar, and no command waiting";
}

static const char *silence_of(const void *context, size_t rank)
{
    unsigned traits = ((const struct chief *)context)->holders[rank].traits;
    return traits >> TRAIT_WAITING & 1 && !(traits >> TRAIT_ACCEPTED & 1) ? "yet to confirm" : NULL;
}

const char *chief_barrier_text(struct chief *chief)
{
    if (!roster_is_complete(&chief->roster))
        return chief_missing_text(chief);
    struct buf *text = &chief->obstacles.text;
    /* Tickets are accepted without a new revision, and seldom take long enough to be asked about.
     */
    if (must_renew(chief, &chief->obstacles)) {
        buf_printf(text, "%zu of %zu here; ", chief->roster.expected, chief->roster.expected);
        roster_describe_by(text, &chief->roster, chief->tickets.offered ? silence_of : obstacle_of,
                           chief, &chief->nodes);
    }
    return buf_text(text);
}
