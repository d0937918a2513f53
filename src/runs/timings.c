#include "runs/timings.h"

#include "codec/wire.h"

enum { TIMING_FIELD = 16 };

/* A collector sums all its runs, so the rest of the diagnosis is not unpacked. */
static Timing *timing_in(const struct part *diagnosis, struct arena *arena)
{
    struct wire_reader reader = {diagnosis->bytes, diagnosis->bytes + diagnosis->size};
    struct wire_field field;
    struct error ignored;
    while (diagnosis->has_extras && reader.at < reader.end && wire_read(&reader, &field, &ignored))
        if (field.number == TIMING_FIELD)
            return message_unpack(OUR_TYPE(timing), field.bytes, field.size, arena);
    return NULL;
}

struct goodput run_goodput(const struct run *run, uint64_t now, uint64_t *costs)
{
    const struct part_list *diagnoses = &run->parts[PART_DIAGNOSIS];
    const struct part *record = run_part(run, PART_RUN);
    AUTO_ARENA struct arena arena = {0};
    Timing *timings = arena_array(&arena, diagnoses->count, sizeof *timings);
    size_t count = 0;
    for (size_t i = 0; i < diagnoses->count; i++) {
        const Timing *timing = timing_in(diagnoses->items[i], &arena);
        if (timing)
            timings[count++] = *timing;
    }
    struct goodput goodput = goodput_of(timings, count, run->start_ns,
                                        record && record->end_ns ? record->end_ns : now, costs);
    for (size_t i = diagnoses->count; costs && i-- > 0;)
        costs[i] = diagnoses->items[i]->has_extras && count ? costs[--count] : 0;
    return goodput;
}

void run_continue_timing(const struct run *run, Diagnosis *diagnosis, struct arena *arena)
{
    const struct part *stored =
        run ? run_find_part(run, PART_DIAGNOSIS, diagnosis->attempt_id) : NULL;
    Timing *earlier = stored ? timing_in(stored, arena) : NULL;
    if (earlier && diagnosis->timing)
        timing_continue(diagnosis->timing, earlier);
    else if (earlier)
        diagnosis->timing = earlier;
}
