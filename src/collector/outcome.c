/* Notes how and when a pushed run ended or failed, which is what the alerts rest on. */
#include "base/clock.h"
#include "base/text.h"
#include "merging.h"

/* A sidecar that restarts pushes its old runs again, and they are not news. */
#define OLDEST_NEWS HOUR

static uint64_t time_of_news(const struct merging *merging, uint64_t happened_ns)
{
    uint64_t sent_ns = merging->snapshot->taken_at_ns;
    uint64_t age = happened_ns && sent_ns > happened_ns ? sent_ns - happened_ns : 0;
    return age > OLDEST_NEWS && age < merging->now ? merging->now - age : merging->now;
}

static void note_failure(struct merging *merging, const struct part *record)
{
    Collected *collected = merging->origin->collected;
    const Diagnosis *failure = merging->failure;
    if (!text_equal(collected->failed_attempt_id, failure->attempt_id) || !collected->failure_ns)
        collected->failure_ns = time_of_news(merging, record->end_ns);
    collected->failed_attempt_id = failure->attempt_id;
    collected->failure_kind = failure->cause ? failure->cause->kind : KIND(UNKNOWN);
}

void outcome_note(struct merging *merging)
{
    Collected *collected = merging->origin->collected;
    const struct part *record = run_part(merged_run(merging), PART_RUN);
    if (merging->failure && (merging->failure->is_final || part_has_ended(record)))
        note_failure(merging, record);
    if (!part_has_ended(record)) {
        collected->outcome = OUTCOME(OUTCOME_UNSPECIFIED);
        collected->outcome_ns = 0;
        return;
    }
    if (collected->outcome == OUTCOME(SILENT) && HAS(collected, presumed_ended_ns))
        return;
    unsigned outcome = record->status == RUN_STATUS(FINISHED)  ? OUTCOME(FINISHED)
                       : record->status == RUN_STATUS(ERRORED) ? OUTCOME(FAILED)
                                                               : OUTCOME(STOPPED);
    if (outcome != collected->outcome)
        collected->outcome_ns = time_of_news(merging, record->end_ns);
    collected->outcome = outcome;
}
