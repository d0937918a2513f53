#include "runs/trouble.h"

#include "base/text.h"
#include "diagnosis/messages.h"

static bool is_trouble(const struct part *diagnosis)
{
    return diagnosis->state == DIAGNOSIS_STATE(FAILED) ||
           diagnosis->state == DIAGNOSIS_STATE(STALLED) ||
           diagnosis->state == DIAGNOSIS_STATE(SLOW);
}

struct part *run_find_trouble(const struct run *run, const struct trouble_filter *filter)
{
    const struct part_list *diagnoses = &run->parts[PART_DIAGNOSIS];
    for (size_t i = diagnoses->count; i-- > 0;) {
        struct part *diagnosis = diagnoses->items[i];
        if ((filter->kind ? diagnosis->cause_kind == filter->kind : is_trouble(diagnosis)) &&
            (!filter->node || text_equal(diagnosis_blamed_node(diagnosis), filter->node)) &&
            run_time_of_trouble(run, diagnosis) >= filter->since_ns)
            return diagnosis;
    }
    return NULL;
}

uint64_t run_time_of_trouble(const struct run *run, const struct part *diagnosis)
{
    const struct part *record = run_part(run, PART_RUN);
    return diagnosis && diagnosis->time_ns ? diagnosis->time_ns
           : record && record->end_ns      ? record->end_ns
                                           : run->start_ns;
}

const char *diagnosis_blamed_node(const struct part *diagnosis)
{
    return is_trouble(diagnosis) && diagnosis->status && *diagnosis->text ? diagnosis->text : NULL;
}

bool run_was_live_since(const struct run *run, uint64_t since_ns)
{
    const struct part *record = run_part(run, PART_RUN);
    return record &&
           (!part_has_ended(record) || record->end_ns >= since_ns || run->start_ns >= since_ns);
}
