/* Keeping evidence that came from another process, and simple questions about it. */
#pragma once

#include "diagnosis/kinds.h"

enum { MAX_FINDINGS = 256, MAX_PROCESSES_LISTED = 256, MAX_FINDINGS_WITH_OUTPUT = 8 };

/*
 * Bounds every list, text and number, and clears the fields that are not a member's to fill in.
 * Unless `now` is 0, every time is moved to our clock, by taking the evidence to have just been
 * sent.
 */
void evidence_trim(Evidence *evidence, uint64_t now);

/* Only so many errors keep their output, and the higher claim comes first. */
enum output_claim { CLAIM_OF_NONE, CLAIM_OF_VICTIM, CLAIM_OF_ERROR, CLAIM_OF_FATAL, CLAIMS };

enum output_claim finding_claim_to_output(const Finding *finding);
enum output_claim evidence_claim_to_output(const Evidence *evidence);

/* Leaves each finding only one line, and each process that was held up only where that was. */
void evidence_drop_output(Evidence *evidence);

/* Whether its processes are a launcher's ranks. If not, its one process ends as the member does. */
bool evidence_has_launched_ranks(const Evidence *evidence);

/* NULL if there is no such row. */
const Process *evidence_process(const Evidence *evidence, uint32_t pid);

/* Its observer or its launcher says that a rank has failed, whatever the command's status. */
bool finding_ended_rank(const Evidence *evidence, const Finding *finding);
bool evidence_shows_failed_rank(const Evidence *evidence);

/* A rank has gone with no last word from its observer, as when a signal ends it. */
static inline bool process_has_vanished(const Process *process)
{
    return process->world_size && process->gone_ns && !process->exited_ns;
}

/* Any other code may be a message to its script, such as to submit the job again. */
static inline bool process_has_failed(const Process *process)
{
    return process->world_size && process->exit_code == 1;
}

/* The first goes by the framework's bookkeeping, and the second by the stack too. */
bool sample_waits_in_a_group(const Sample *sample);
bool sample_is_waiting(const Sample *sample);

/* Errors that are the same but for their numbers have the same likeness. NULL has 0. */
uint32_t line_likeness(const char *line);
