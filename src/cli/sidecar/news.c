#include "news.h"

#include "roster/membership/membership.h"

/* The lowest rank still at work speaks for a chief that has gone, so one message is still sent. */
static bool is_speaker(const struct roster *roster, size_t rank)
{
    for (size_t lower = 1; lower < rank; lower++)
        if (roster->members[lower].state != MEMBER_FINISHED)
            return false;
    return true;
}

void news_offer(const struct route_context *parts, struct told *told, bool has_collector)
{
    struct membership *membership = parts->membership;
    if (!membership || !parts->notifier)
        return;
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    size_t rank = membership_placement(membership)->rank;
    if (!roster || !is_speaker(roster, rank))
        return;
    const Diagnosis *diagnosis = membership_diagnosis(membership, &ignored);
    if (!diagnosis || diagnosis->reporter != rank ||
        !notifier_has_news(parts->notifier, told, diagnosis))
        return;
    AUTO_BUF struct buf cost = {0};
    membership_describe_cost(membership, &cost);
    notifier_tell(
        parts->notifier, told,
        &(struct job_news){membership_run_id(membership), identity_namespace(parts->identity),
                           has_collector ? roster->job_uid : NULL, diagnosis, buf_text(&cost)});
}
