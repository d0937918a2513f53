#include "diagnosis/settling.h"

/* Victims of one error report within a moment. To blame silence, we give them longer. */
#define QUIET_AFTER_ERROR SECOND
#define QUIET_AFTER_SILENCE (1700 * MILLISECOND)
#define LONGEST_SETTLING (10 * SECOND)
/* Between a waiter's timeout and its exit, a stall can seem to have ended. */
#define STALL_MEMORY (5 * SECOND)
/* An observer has reported within this time that its rank no longer waits. */
#define NEWS_OF_WAITERS (2 * SECOND)

Diagnosis *verdicts_make(const struct verdicts *verdicts, struct inquiry inquiry,
                         struct arena *arena)
{
    if (verdicts->inherited.message)
        return verdicts->inherited.message;
    const Diagnosis *earlier[FAILURES_REMEMBERED];
    for (size_t i = 0; i < verdicts->failure_count; i++)
        earlier[i] = verdicts->failures[i].message;
    inquiry.earlier = earlier;
    inquiry.earlier_count = verdicts->failure_count;
    inquiry.previous = verdicts->previous.message;
    inquiry.latest = verdicts->latest.message;
    inquiry.stall = verdicts->stall.message;
    return diagnose(&inquiry, arena);
}

static uint64_t settling_time(const struct verdicts *verdicts, const Group *cause)
{
    bool blames_silence = !cause || kind_facts(cause->kind)->is_silence;
    uint64_t quiet_at =
        verdicts->last_evidence_at + (blames_silence ? QUIET_AFTER_SILENCE : QUIET_AFTER_ERROR);
    uint64_t latest = verdicts->failed_at + LONGEST_SETTLING;
    return quiet_at < latest ? quiet_at : latest;
}

/* The first name is kept: once its waiters start to time out, a stall says less. */
static void remember_stall(struct verdicts *verdicts, const Diagnosis *diagnosis, uint64_t now)
{
    const Diagnosis *known = verdicts->stall.message;
    if (diagnosis->state == DIAGNOSIS_STATE(STALLED)) {
        bool has_found_link = diagnosis->cause && diagnosis->cause->kind == KIND(NETWORK);
        if (!known || !known->cause || verdicts->stall_ended_at || has_found_link)
            kept_set(&verdicts->stall, diagnosis);
        verdicts->stall_ended_at = 0;
    } else if (known && !verdicts->stall_ended_at && !diagnosis_is_bad(diagnosis)) {
        verdicts->stall_ended_at = now;
    }
}

static bool has_any_exited(const struct inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->member_count; i++) {
        const Evidence *member = inquiry->members[i];
        bool has_exited = member->status == EVIDENCE_STATUS(ENDED);
        for (size_t j = 0; j < member->n_processes; j++)
            has_exited |= member->processes[j]->gone_ns != 0;
        if (has_exited)
            return true;
    }
    return false;
}

/* A rank that ends a long wait, and then exits, can be heard of before those that it let go. */
static bool is_stall_in_doubt(struct verdicts *verdicts, const Diagnosis *diagnosis,
                              const struct inquiry *inquiry, uint64_t now)
{
    const Diagnosis *latest = verdicts->latest.message;
    bool was_running = latest && (latest->state == DIAGNOSIS_STATE(RUNNING) ||
                                  latest->state == DIAGNOSIS_STATE(SLOW));
    if (diagnosis->state != DIAGNOSIS_STATE(STALLED) || inquiry->is_settled || !was_running ||
        !has_any_exited(inquiry))
        verdicts->doubted_until = 0;
    else if (!verdicts->doubted_until)
        verdicts->doubted_until = now + NEWS_OF_WAITERS;
    return now < verdicts->doubted_until;
}

Diagnosis *verdicts_advance(struct verdicts *verdicts, struct inquiry inquiry, bool have_all_ended,
                            uint64_t now, struct arena *arena)
{
    if (verdicts->stall_ended_at && !verdicts->failed_at &&
        now > verdicts->stall_ended_at + STALL_MEMORY) {
        kept_set(&verdicts->stall, NULL);
        verdicts->stall_ended_at = 0;
    }
    Diagnosis *diagnosis = verdicts_make(verdicts, inquiry, arena);
    verdicts->settles_at = 0;
    if (is_stall_in_doubt(verdicts, diagnosis, &inquiry, now)) {
        verdicts->settles_at = verdicts->doubted_until;
        return message_copy(verdicts->latest.message, arena);
    }
    if (verdicts->may_probe && !diagnosis->is_final && diagnosis_needs_probes(diagnosis))
        verdicts->probed_by = now + LONGEST_PROBING;
    if (!diagnosis_is_bad(diagnosis)) {
        verdicts->failed_at = 0;
        verdicts->is_settled = false;
    } else if (!diagnosis->is_final) {
        verdicts->failed_at = verdicts->failed_at ? verdicts->failed_at : now;
        uint64_t settles_at = settling_time(verdicts, diagnosis->cause);
        settles_at = have_all_ended ? now : settles_at;
        if (verdicts->probed_by > settles_at && diagnosis_needs_probes(diagnosis))
            settles_at = verdicts->probed_by;
        verdicts->is_settled |= settles_at <= now;
        verdicts->settles_at = verdicts->is_settled ? 0 : settles_at;
        diagnosis->is_final = verdicts->is_settled;
        diagnosis->advice = diagnosis->is_final ? diagnosis->advice : NULL;
    }
    remember_stall(verdicts, diagnosis, now);
    return diagnosis;
}

void verdicts_remember(struct verdicts *verdicts, const Diagnosis *earlier)
{
    struct kept *all = verdicts->failures;
    if (!earlier || earlier->state != DIAGNOSIS_STATE(FAILED))
        return;
    if (verdicts->failure_count == FAILURES_REMEMBERED) {
        kept_set(&all[0], NULL);
        memmove(all, all + 1, --verdicts->failure_count * sizeof *all);
        all[verdicts->failure_count] = (struct kept){0};
    }
    kept_set(&all[verdicts->failure_count++], earlier);
}

void verdicts_begin_attempt(struct verdicts *verdicts)
{
    kept_set(&verdicts->inherited, NULL);
    kept_set(&verdicts->stall, NULL);
    verdicts->is_settled = false;
    verdicts->failed_at = verdicts->doubted_until = 0;
}

void verdicts_free(struct verdicts *verdicts)
{
    verdicts_begin_attempt(verdicts);
    kept_set(&verdicts->latest, NULL);
    kept_set(&verdicts->previous, NULL);
    while (verdicts->failure_count)
        kept_set(&verdicts->failures[--verdicts->failure_count], NULL);
}
