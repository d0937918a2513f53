#include "last_words.h"

#include <stdlib.h>

#include "base/text.h"
#include "diagnosis/advice.h"
#include "diagnosis/evidence.h"
#include "diagnosis/text.h"
#include "diagnosis/verdict.h"
#include "io/process/termination_log.h"

bool has_work_failed(const struct shared *shared, const struct attachment_state *state)
{
    return shared->exit_code || (state->evidence.message && !shared->outside_signal &&
                                 evidence_shows_failed_rank(state->evidence.message));
}

static bool is_chief_or_cause(const Diagnosis *diagnosis, long member)
{
    const Group *cause = diagnosis->cause;
    return !member || (cause && HAS(cause, member) && cause->member == member);
}

static void add_diagnosis(struct buf *out, const Diagnosis *diagnosis, long member, bool is_last)
{
    AUTO_BUF struct buf whole = {0};
    diagnosis_to_text(&whole, diagnosis);
    if (is_last)
        termination_log_write(buf_text(&whole));
    bool shows_evidence =
        is_chief_or_cause(diagnosis, member) && diagnosis->state == DIAGNOSIS_STATE(FAILED);
    buf_add(out, whole.data, shows_evidence ? whole.size : strcspn(whole.data, "\n") + 1);
}

/* With no roster there is still our own command's output to go by. */
static const Diagnosis *diagnose_alone(const struct shared *shared,
                                       const struct attachment_state *state, struct arena *arena)
{
    const Outcome *outcome = state->outcome.message;
    Evidence *evidence = message_new(OUR_TYPE(evidence), arena);
    if (state->evidence.message)
        *evidence = *(const Evidence *)state->evidence.message;
    SET_TEXT(evidence, last_output, outcome ? TEXT_OR_NULL(outcome, detail) : NULL);
    evidence->status = EVIDENCE_STATUS(ENDED);
    SET(evidence, exit_code, shared->exit_code);
    SET_IF(evidence, signal, shared->signal, shared->signal);
    return diagnose(&(struct inquiry){.members = &evidence, .member_count = 1, .is_settled = true},
                    arena);
}

static void add_advice(struct buf *out, const Diagnosis *diagnosis)
{
    const char *machine = diagnosis_machine(diagnosis);
    if (!diagnosis->advice)
        return;
    diagnosis_advice_to_text(out, diagnosis);
    /* The line is pasted into a shell. */
    if (diagnosis->advice->action == ACTION(REPLACE_NODE) && getenv("SLURM_JOB_ID") && machine &&
        text_is_host_name(machine))
        buf_printf(out, " Submit again with: sbatch --exclude=%s", machine);
}

int last_words_write(struct buf *out, const struct shared *shared,
                     const struct attachment_state *state, const char *remark)
{
    AUTO_ARENA struct arena arena = {0};
    const Diagnosis *diagnosis = state->diagnosis.message;
    const char *chief_error = state->chief_error;
    bool knows_job = diagnosis && diagnosis_is_bad(diagnosis);
    if (!knows_job)
        diagnosis = has_work_failed(shared, state) && shared->command_pid
                        ? diagnose_alone(shared, state, &arena)
                        : NULL;
    if (diagnosis) {
        add_diagnosis(out, diagnosis, attachment_member(state), !shared->wants_restart);
    } else if (shared->exit_code) {
        termination_log_write(shared->why_not_started);
    }

    if (!strstr(buf_text(out), shared->why_not_started))
        buf_printf(out, "%s\n", shared->why_not_started);
    if (shared->stopped_ns)
        buf_puts(out, "this rank's command was then stopped, as its flags ask\n");
    if (shared->exit_code && chief_error && !knows_job && !strstr(buf_text(out), chief_error))
        buf_printf(out, "another rank may have failed first: %s\n", chief_error);
    if (state->welcome.message && !state->is_outcome_taken)
        buf_printf(out, "could not report how the command ended: %s\n",
                   state->waiting_for ? state->waiting_for : "no answer");
    buf_puts(out, remark);
    size_t line_start = out->size;
    if (state->cost && !shared->wants_restart)
        buf_printf(out, "%s%s", state->cost,
                   *state->cost && diagnosis && diagnosis->advice ? " " : "");
    if (diagnosis && !shared->wants_restart)
        add_advice(out, diagnosis);
    buf_puts(out, out->size > line_start ? "\n" : "");

    if (diagnosis ? diagnosis->state != DIAGNOSIS_STATE(FAILED)
                  : !shared->exit_code || shared->is_cancelled)
        return 0;
    /* A member that is only out of touch has not failed a job whose work succeeded. */
    if (diagnosis && diagnosis->is_presumed && !shared->exit_code)
        return 0;
    return diagnosis && diagnosis->advice ? advice_exit_code(diagnosis->advice) : EXIT_RETRY;
}
