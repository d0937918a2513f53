#include "diagnosis/evidence.h"

#include "base/limits.h"
#include "base/text.h"

enum { MAX_GPUS = 64, MAX_PROCESS_GROUPS = 64, MAX_VERSIONS = 16, MAX_WORD_BYTES = 100 };

static void cut_text(char *text, size_t most)
{
    if (text && strnlen(text, most + 1) > most)
        text[utf8_head_length(text, most)] = '\0';
}

static size_t at_most(size_t count, size_t most)
{
    return count < most ? count : most;
}

static void drop_output(Finding *finding)
{
    SET_TEXT(finding, output, NULL);
    finding->n_stack = 0;
}

static void trim_stack(char **stack, size_t *count)
{
    *count = at_most(*count, MAX_FRAMES);
    for (size_t i = 0; i < *count; i++)
        cut_text(stack[i], MAX_FRAME_BYTES);
}

static void trim_process(Process *process)
{
    process->pid = (uint32_t)at_most(process->pid, INT32_MAX);
    process->rank = (uint32_t)at_most(process->rank, INT32_MAX);
    process->local_rank = (uint32_t)at_most(process->local_rank, INT32_MAX);
    process->n_gpu_ids = at_most(process->n_gpu_ids, MAX_GPUS);
    process->waiting_percent = (uint32_t)at_most(process->waiting_percent, 100);
    Sample *sample = process->sample;
    if (!sample)
        return;
    trim_stack(sample->stack, &sample->n_stack);
    cut_text(sample->exception, MAX_LINE_BYTES);
    sample->n_groups = at_most(sample->n_groups, MAX_PROCESS_GROUPS);
    for (size_t i = 0; i < sample->n_groups; i++) {
        cut_text(sample->groups[i]->name, MAX_WORD_BYTES);
        cut_text(sample->groups[i]->operation, MAX_WORD_BYTES);
    }
}

static void trim_finding(Finding *finding)
{
    cut_text(finding->line, MAX_LINE_BYTES);
    cut_text(finding->output, MAX_OUTPUT_BYTES);
    cut_text(finding->host, MAX_ID_BYTES);
    trim_stack(finding->stack, &finding->n_stack);
    if (!kind_facts(finding->kind)->role)
        finding->kind = KIND(UNKNOWN);
}

void evidence_trim(Evidence *evidence)
{
    evidence->n_findings = at_most(evidence->n_findings, MAX_FINDINGS);
    evidence->n_processes = at_most(evidence->n_processes, MAX_PROCESSES_LISTED);
    for (size_t i = 0; i < evidence->n_processes; i++)
        trim_process(evidence->processes[i]);
    evidence->n_versions = at_most(evidence->n_versions, MAX_VERSIONS);
    for (size_t i = 0; i < evidence->n_versions; i++) {
        cut_text(evidence->versions[i]->name, MAX_WORD_BYTES);
        cut_text(evidence->versions[i]->version, MAX_WORD_BYTES);
    }
    /* Errors of a rank's own come first for the room that there is. */
    size_t with_output = 0;
    for (int victims = 0; victims < 2; victims++) {
        for (size_t i = 0; i < evidence->n_findings; i++) {
            Finding *finding = evidence->findings[i];
            trim_finding(finding);
            if ((!kind_is_own(finding->kind) || finding->was_survived) == victims &&
                with_output++ >= MAX_FINDINGS_WITH_OUTPUT)
                drop_output(finding);
        }
    }
    SET_TEXT(evidence, last_output, NULL);
    SET_TEXT(evidence, host, NULL);
    SET_TEXT(evidence, node, NULL);
    SET_TEXT(evidence, source, NULL);
    SET_TEXT(evidence, remark, NULL);
    SET_TEXT(evidence, why_alone, NULL);
    evidence->is_presumed = false;
}

bool evidence_is_only_a_victims(const Evidence *evidence)
{
    for (size_t i = 0; i < evidence->n_findings; i++) {
        const Finding *finding = evidence->findings[i];
        if (kind_is_own(finding->kind) || finding->was_survived)
            return false;
    }
    return true;
}

bool evidence_has_launched_ranks(const Evidence *evidence)
{
    if (evidence->n_processes != 1)
        return evidence->n_processes;
    const Process *only = evidence->processes[0];
    return !only->is_only_observed && (HAS(only, rank) || HAS(only, local_rank));
}

bool sample_waits_in_a_group(const Sample *sample)
{
    for (size_t i = 0; i < sample->n_groups; i++)
        if (sample->groups[i]->is_waiting)
            return true;
    return false;
}

bool sample_is_waiting(const Sample *sample)
{
    return sample->is_waiting || sample_waits_in_a_group(sample);
}

static void keep_groups_waited_in(Sample *sample)
{
    size_t kept = 0;
    for (size_t i = 0; i < sample->n_groups; i++)
        if (sample->groups[i]->is_waiting)
            sample->groups[kept++] = sample->groups[i];
    sample->n_groups = kept;
}

void evidence_drop_output(Evidence *evidence)
{
    for (size_t i = 0; i < evidence->n_findings; i++)
        drop_output(evidence->findings[i]);
    for (size_t i = 0; i < evidence->n_processes; i++) {
        Sample *sample = evidence->processes[i]->sample;
        if (sample && sample->n_stack && sample_is_waiting(sample)) {
            sample->stack[0] = sample->stack[sample->n_stack - 1];
            sample->n_stack = 1;
        }
        if (sample && sample_waits_in_a_group(sample))
            keep_groups_waited_in(sample);
    }
}

static void move(uint64_t *time_ns, uint64_t sent_ns, uint64_t now)
{
    uint64_t ago = sent_ns > *time_ns ? sent_ns - *time_ns : 0;
    if (*time_ns)
        *time_ns = ago < now ? now - ago : 1;
}

void evidence_take_time(Evidence *evidence, uint64_t now)
{
    for (size_t i = 0; i < evidence->n_findings; i++)
        move(&evidence->findings[i]->time_ns, evidence->sent_ns, now);
    for (size_t i = 0; i < evidence->n_processes; i++) {
        move(&evidence->processes[i]->gone_ns, evidence->sent_ns, now);
        move(&evidence->processes[i]->still_since_ns, evidence->sent_ns, now);
    }
    move(&evidence->outside_signal_ns, evidence->sent_ns, now);
    move(&evidence->stopped_ns, evidence->sent_ns, now);
    evidence->sent_ns = now;
}
