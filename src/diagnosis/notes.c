#include "notes.h"

#include "wording.h"

enum { MOST_NOTES = 24 };

static void append(Diagnosis *diagnosis, Note *note, struct arena *arena)
{
    Note **notes = arena_array(arena, diagnosis->n_notes + 1, sizeof *notes);
    for (size_t i = 0; i < diagnosis->n_notes; i++)
        notes[i] = diagnosis->notes[i];
    notes[diagnosis->n_notes++] = note;
    diagnosis->notes = notes;
}

void note_add_about(Diagnosis *diagnosis, Rollcall__V1__Note__Kind kind, const Group *group,
                    const char *verb, const char *words, struct arena *arena)
{
    if (diagnosis->n_notes >= MOST_NOTES)
        return;
    AUTO_BUF struct buf who = {0};
    wording_add_who(&who, group);
    Note *note = message_new(OUR_TYPE(note), arena);
    note->kind = kind;
    note->text = arena_printf(arena, "%s%s: %s.", buf_text(&who), verb, words);
    SET_TEXT(note, members, TEXT_OR_NULL(group, members));
    append(diagnosis, note, arena);
}

void note_add(Diagnosis *diagnosis, Rollcall__V1__Note__Kind kind, struct subjects about,
              const char *words)
{
    if (!about.count)
        return;
    Group *group = group_of(about, KIND(HANG));
    /* Every world has a rank 0. */
    if (kind == NOTE(SEPARATE_WORLDS))
        group_name_no_rank(group);
    note_add_about(diagnosis, kind, group, "", words, about.arena);
}

static bool has_no_counts(const struct subject *subject)
{
    return subject->member->has_no_counts;
}

static bool hides_waits(const struct subject *subject)
{
    return subject->process && subject->process->hides_waits;
}

static bool is_in_own_world(const struct subject *subject)
{
    return subject->member->is_own_world;
}

static bool is_alone(const struct subject *subject)
{
    return HAS(subject->member, why_alone);
}

static bool has_recovered(const struct subject *subject)
{
    return subject->member->has_recovered;
}

static void note_recovery(Diagnosis *diagnosis, struct subjects restarted)
{
    const Finding *error = NULL;
    for (size_t i = 0; i < restarted.count; i++) {
        const Finding *its = restarted.items[i]->member->recovered_from;
        error = its && HAS(its, line) && (!error || its->time_ns < error->time_ns) ? its : error;
    }
    AUTO_BUF struct buf words = {0};
    buf_puts(&words, "started again within the command, after a failure");
    if (error && HAS(error, rank))
        buf_printf(&words, " of rank %u", error->rank);
    if (error) {
        buf_puts(&words, ": ");
        wording_add_brief(&words, error->line);
    }
    note_add(diagnosis, NOTE(RECOVERED), restarted, buf_text(&words));
}

void notes_add_lasting(Diagnosis *diagnosis, const struct inquiry *inquiry,
                       struct subjects subjects)
{
    struct subjects alone = subjects_where(subjects, is_alone);
    if (alone.count)
        note_add(diagnosis, NOTE(BLIND), alone,
                 arena_printf(alone.arena, "watched alone, with no word of the other ranks: %s",
                              alone.first->member->why_alone));
    note_add(diagnosis, NOTE(BLIND), subjects_where(subjects, has_no_counts),
             "no counts of collectives have come, so a hang there cannot be seen. They need a "
             "Python that imports torch or jax, as this user and outside any further container");
    note_add(diagnosis, NOTE(BLIND), subjects_where(subjects, hides_waits),
             "PyTorch does not say which collectives on the GPU have finished, so counts cannot "
             "name a hang. That needs the nccl backend of PyTorch 2.5 or later on CUDA, with its "
             "flight recorder on and without TORCH_NCCL_BLOCKING_WAIT");
    note_recovery(diagnosis, subjects_where(subjects, has_recovered));
    struct subjects apart = subjects_where(subjects, is_in_own_world);
    if (!inquiry->has_barrier && apart.count &&
        apart.items[0]->member != apart.items[apart.count - 1]->member)
        note_add(diagnosis, NOTE(SEPARATE_WORLDS), apart,
                 "each trains by itself, in a world of its own. If they are meant to train "
                 "together, give `rollcall run` the flag --env, such as --env torchrun");
}

void notes_add_to_summary(struct buf *summary, const Diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->n_notes; i++)
        buf_printf(summary, " %s", diagnosis->notes[i]->text);
}

void notes_keep_past(Diagnosis *diagnosis, const Diagnosis *latest, struct arena *arena)
{
    for (size_t i = 0; latest && latest->attempt == diagnosis->attempt && i < latest->n_notes;
         i++) {
        Note *past = latest->notes[i];
        bool is_kept = past->kind != NOTE(BLIND) && past->kind != NOTE(SEPARATE_WORLDS) &&
                       past->kind != NOTE(DIFFERS) && past->kind != NOTE(SETUP) &&
                       past->kind != NOTE(NETWORK);
        for (size_t j = 0; j < diagnosis->n_notes; j++)
            is_kept &= diagnosis->notes[j]->kind != past->kind;
        if (is_kept)
            append(diagnosis, past, arena);
    }
}
