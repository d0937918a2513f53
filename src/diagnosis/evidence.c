#include "diagnosis/evidence.h"

#include <ctype.h>

#include "base/limits.h"
#include "base/text.h"

/* By a field's name. The last row is for every other, so a new field is bounded from the start. */
static const struct bound {
    const char *name;
    size_t items, bytes;
} bounds[] = {
    {"stack", MAX_FRAMES, MAX_FRAME_BYTES},
    {"findings", MAX_FINDINGS},
    {"processes", MAX_PROCESSES_LISTED},
    {"output", .bytes = MAX_OUTPUT_BYTES},
    {NULL, 64, MAX_LINE_BYTES},
};

/* From the sender's clock to ours. */
struct clocks {
    uint64_t sent_ns, now;
};

static void bound_fields(ProtobufCMessage *message, struct clocks clocks);

static void bound_value(const ProtobufCFieldDescriptor *field, void *value, size_t most_bytes,
                        struct clocks clocks)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE && *(void **)value) {
        bound_fields(*(void **)value, clocks);
    } else if (field->type == PROTOBUF_C_TYPE_STRING && *(char **)value) {
        char *text = *(char **)value;
        if (strnlen(text, most_bytes + 1) > most_bytes)
            text[utf8_head_length(text, most_bytes)] = '\0';
    } else if (field->type == PROTOBUF_C_TYPE_UINT32 && *(uint32_t *)value > INT32_MAX) {
        *(uint32_t *)value = INT32_MAX;
    } else if (field->type == PROTOBUF_C_TYPE_UINT64 && *(uint64_t *)value && clocks.now &&
               text_equal(strrchr(field->name, '_'), "_ns")) {
        uint64_t *time = value, ago = clocks.sent_ns > *time ? clocks.sent_ns - *time : 0;
        *time = ago < clocks.now ? clocks.now - ago : 1;
    }
}

static void bound_fields(ProtobufCMessage *message, struct clocks clocks)
{
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
        const struct bound *bound = bounds;
        while ((is_list || field->type == PROTOBUF_C_TYPE_STRING) && bound->name &&
               strcmp(bound->name, field->name) != 0)
            bound++;
        void *value = (char *)message + field->offset;
        if (!is_list) {
            bound_value(field, value, bound->bytes, clocks);
            continue;
        }
        size_t *count = (void *)((char *)message + field->quantifier_offset);
        *count = *count < bound->items ? *count : bound->items;
        bool are_pointers =
            field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING;
        for (size_t j = 0; are_pointers && j < *count; j++)
            bound_value(field, *(void ***)value + j, bound->bytes, clocks);
    }
}

static void drop_output(Finding *finding)
{
    SET_TEXT(finding, output, NULL);
    finding->n_stack = 0;
}

enum output_claim finding_claim_to_output(const Finding *finding)
{
    if (!kind_is_own(finding->kind) || finding->was_survived)
        return CLAIM_OF_VICTIM;
    return finding->has_ended || finding->is_seen_inside ? CLAIM_OF_FATAL : CLAIM_OF_ERROR;
}

enum output_claim evidence_claim_to_output(const Evidence *evidence)
{
    enum output_claim best = CLAIM_OF_NONE;
    for (size_t i = 0; i < evidence->n_findings; i++)
        if (finding_claim_to_output(evidence->findings[i]) > best)
            best = finding_claim_to_output(evidence->findings[i]);
    return best;
}

void evidence_trim(Evidence *evidence, uint64_t now)
{
    bound_fields(&evidence->base, (struct clocks){evidence->sent_ns, now});
    evidence->sent_ns = now;
    size_t with_output = 0;
    for (enum output_claim claim = CLAIM_OF_FATAL; claim; claim--) {
        for (size_t i = evidence->n_findings; i-- > 0;) {
            Finding *finding = evidence->findings[i];
            finding->kind = kind_facts(finding->kind)->role ? finding->kind : KIND(UNKNOWN);
            if (finding_claim_to_output(finding) == claim &&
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
    evidence->is_presumed = evidence->is_out_of_reach = false;
    evidence->n_differences = evidence->n_flaws = evidence->n_links = 0;
    SET_IF(evidence, machine, false, 0);
}

bool evidence_has_launched_ranks(const Evidence *evidence)
{
    if (evidence->n_processes != 1)
        return evidence->n_processes;
    const Process *only = evidence->processes[0];
    return !only->is_only_observed && (HAS(only, rank) || HAS(only, local_rank));
}

const Process *evidence_process(const Evidence *evidence, uint32_t pid)
{
    for (size_t i = 0; pid && i < evidence->n_processes; i++)
        if (evidence->processes[i]->pid == pid)
            return evidence->processes[i];
    return NULL;
}

bool finding_ended_rank(const Evidence *evidence, const Finding *finding)
{
    const Process *process = evidence_process(evidence, finding->process);
    bool is_launchers_word = finding->has_ended && finding->pid == finding->process;
    return finding->ended_work || (process && (process->has_joined || process->world_size) &&
                                   (finding->is_seen_inside || is_launchers_word));
}

bool evidence_shows_failed_rank(const Evidence *evidence)
{
    for (size_t i = 0; i < evidence->n_findings; i++)
        if (finding_ended_rank(evidence, evidence->findings[i]))
            return true;
    for (size_t i = 0; i < evidence->n_processes; i++)
        if (process_has_failed(evidence->processes[i]))
            return true;
    return false;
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

/* Its counts in other groups could only show it to be behind, which it is not to blame for. */
static void keep_where_held_up(Sample *sample)
{
    size_t kept = 0;
    for (size_t i = 0; i < sample->n_groups; i++)
        if (sample->groups[i]->is_waiting || sample->groups[i]->is_latest)
            sample->groups[kept++] = sample->groups[i];
    sample->n_groups = kept;
    if (sample->n_stack > 1) {
        sample->stack[0] = sample->stack[sample->n_stack - 1];
        sample->n_stack = 1;
    }
}

void evidence_drop_output(Evidence *evidence)
{
    for (size_t i = 0; i < evidence->n_findings; i++) {
        const Process *process = evidence_process(evidence, evidence->findings[i]->process);
        drop_output(evidence->findings[i]);
        if (process && process->sample && kind_is_victims(evidence->findings[i]->kind))
            keep_where_held_up(process->sample);
    }
    for (size_t i = 0; i < evidence->n_processes; i++) {
        Sample *sample = evidence->processes[i]->sample;
        if (sample && sample_is_waiting(sample) && !evidence->processes[i]->exited_ns)
            keep_where_held_up(sample);
    }
}

uint32_t line_likeness(const char *line)
{
    if (!line)
        return 0;
    AUTO_BUF struct buf words = {0};
    for (const char *at = line; *at;) {
        bool is_number = isdigit((unsigned char)*at);
        buf_add(&words, is_number ? "0" : at, 1);
        at += is_number ? strspn(at, "0123456789abcdefABCDEF.x") : 1;
    }
    return (uint32_t)(text_hash(words.data, words.size) >> 34) | 1;
}
