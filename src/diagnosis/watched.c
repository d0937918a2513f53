#include "watched.h"

const Sample *subject_sample(const struct subject *subject)
{
    return subject_is_watched(subject, NULL) ? subject->process->sample : NULL;
}

bool subject_is_watched(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject->member->status == EVIDENCE_STATUS(ALIVE) && subject->process &&
           subject->process->is_observed && !subject->process->gone_ns;
}

bool subject_is_unwatched(const struct subject *subject, UNUSED const struct subject *unused)
{
    if (subject->member->status != EVIDENCE_STATUS(ALIVE))
        return subject->member->status != EVIDENCE_STATUS(ENDED);
    return subject->process ? !subject->process->is_observed && !subject->process->gone_ns
                            : !subject->finding;
}

bool subject_is_mute(const struct subject *subject, UNUSED const struct subject *unused)
{
    return subject_is_watched(subject, NULL) && subject->process->is_mute;
}

bool subject_waits_in_a_group(const struct subject *subject, UNUSED const struct subject *unused)
{
    const Sample *sample = subject_sample(subject);
    for (size_t i = 0; sample && i < sample->n_groups; i++)
        if (sample->groups[i]->is_waiting)
            return true;
    return false;
}

bool subject_is_waiting(const struct subject *subject, UNUSED const struct subject *unused)
{
    const Sample *sample = subject_sample(subject);
    return sample && (sample->is_waiting || subject_waits_in_a_group(subject, NULL));
}
