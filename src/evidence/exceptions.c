#include "evidence/exceptions.h"

#include "base/text.h"
#include "diagnosis/kinds.h"
#include "evidence/logs/reader.h"

#define CHAINED(name) ROLLCALL__V1__EXIT__LINK__##name

typedef Rollcall__V1__Exit__Raised Raised;

static Kind kind_of(const Raised *raised)
{
    return raised->is_peers ? KIND(PEER_LOST) : log_kind_of_exception(raised->text);
}

/* Whether an earlier exception says more than the one that leads so far. */
static bool takes_lead(const Raised *earlier, Kind lead, bool is_next_to_lead)
{
    Kind kind = kind_of(earlier);
    if (!kind_is_own(kind))
        return true;
    if (strncmp(earlier->text, "StopIteration", strlen("StopIteration")) == 0)
        return false;
    /* Cleaning up after an error often fails on a peer that is elsewhere by then. */
    if (kind_is_victims(lead) || lead == KIND(MISMATCH))
        return earlier->link == CHAINED(HANDLED);
    return is_next_to_lead && (earlier->link == CHAINED(CAUSE) ||
                               (earlier->link == CHAINED(REPLACED) && kind != KIND(EXCEPTION)));
}

Finding *finding_of_exit(const Exit *exit, uint64_t time_ns, struct arena *arena)
{
    if (!exit || !exit->n_chain)
        return NULL;
    Finding *finding = message_new(OUR_TYPE(finding), arena);
    size_t lead = 0;
    finding->kind = kind_of(exit->chain[0]);
    for (size_t i = 1; i < exit->n_chain; i++) {
        const Raised *earlier = exit->chain[i];
        if (!takes_lead(earlier, finding->kind, lead + 1 == i))
            continue;
        bool may_be_handled = earlier->link == CHAINED(HANDLED) && kind_is_victims(finding->kind) &&
                              kind_is_own(kind_of(earlier));
        SET_IF(finding, later_kind, may_be_handled, finding->kind);
        finding->kind = kind_of(earlier);
        lead = i;
    }
    const Raised *raised = exit->chain[lead];
    SET(finding, line, arena_strndup(arena, raised->text, strcspn(raised->text, "\n")));
    finding->stack = raised->stack;
    finding->n_stack = raised->n_stack;
    finding->is_seen_inside = true;
    finding->time_ns = time_ns;
    SET(finding, exit_code, exit->code);

    AUTO_BUF struct buf output = {0};
    for (size_t i = exit->n_chain; i-- > 0;)
        buf_printf(&output, "%s\n%s", exit->chain[i]->text, i ? "That led to:\n" : "");
    SET(finding, output, arena_strdup(arena, buf_text(&output)));
    return finding;
}
