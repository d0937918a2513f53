/* Signs that the first failure on record is a victim's. They are told, and change no record. */
#include "roster/chief.h"

static long gone_before_failure(const struct chief *chief, enum member_state state)
{
    const struct failure *first = &chief->roster.first_failure;
    for (size_t rank = 0; first->rank != NO_RANK && rank < chief->roster.expected; rank++) {
        const struct rank_holder *holder = &chief->holders[rank];
        if (chief->roster.members[rank].state == state && holder->heard_at < first->time_ns &&
            (holder->dropped_at || state == MEMBER_LEFT))
            return (long)rank;
    }
    return NO_RANK;
}

long chief_suspect(const struct chief *chief)
{
    return gone_before_failure(chief, MEMBER_PRESENT);
}

void chief_describe_caveat(struct buf *out, const struct chief *chief)
{
    long blamed = chief->roster.first_failure.rank;
    if (blamed == NO_RANK)
        return;
    long silent =
        chief->returned_suspect != NO_RANK ? chief->returned_suspect : chief_suspect(chief);
    long left = gone_before_failure(chief, MEMBER_LEFT);
    if (silent != NO_RANK && silent != blamed)
        buf_printf(out, "Rank %ld had gone silent before that, and may be the cause.", silent);
    else if (left != NO_RANK && left != blamed)
        buf_printf(out, "Rank %ld had left before that, and may be the cause.", left);
    else if (chief->last_failure.size &&
             chief->holders[blamed].first_attempt < chief->roster.attempt)
        buf_printf(
            out,
            "It had been running since before an earlier failure, which may be the cause: %.*s",
            (int)chief->last_failure.size, chief->last_failure.data);
}
