#include "watched.h"

#include "diagnosis/evidence.h"

const Sample *subject_sample(const struct subject *subject)
{
    return subject_is_watched(subject) ? subject->process->sample : NULL;
}

bool subject_is_watched(const struct subject *subject)
{
    return subject->member->status == EVIDENCE_STATUS(ALIVE) && subject->process &&
           subject->process->is_observed && !subject->process->gone_ns;
}

bool subject_is_unwatched(const struct subject *subject)
{
    if (subject->member->status != EVIDENCE_STATUS(ALIVE))
        return subject->member->status != EVIDENCE_STATUS(ENDED);
    return subject->process ? !subject->process->is_observed && !subject->process->gone_ns
                            : !subject->finding;
}

bool subject_is_mute(const struct subject *subject)
{
    return subject_is_watched(subject) && subject->process->is_mute;
}

bool subject_waits_in_a_group(const struct subject *subject)
{
    return subject_sample(subject) && sample_waits_in_a_group(subject->process->sample);
}

bool subject_is_waiting(const struct subject *subject)
{
    return subject_sample(subject) && sample_is_waiting(subject->process->sample);
}

bool subject_shows_no_wait(const struct subject *subject)
{
    return subject_sample(subject) && !subject_is_waiting(subject);
}

bool subject_has_joined(const struct subject *subject)
{
    return subject->process && subject->process->has_joined;
}
