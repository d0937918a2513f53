/* What rollcall itself printed in a log. It saw more of the job than the log can show. */
#include <stdlib.h>

#include "base/text.h"
#include "internal.h"

#define STALL "the job has stalled: "
#define DOUBT "That is probably the cause."

/* The kind whose words begin the text. */
static Kind kind_named(const char *words)
{
    Kind found = KIND(KIND_UNSPECIFIED);
    size_t longest = 0;
    for (Kind kind = 1; kind < (Kind)KIND_LIMIT; kind++) {
        const struct kind_facts *facts = kind_facts(kind);
        const char *phrase = facts->of_several && skip_word(words, facts->of_several)
                                 ? facts->of_several
                                 : facts->of_one;
        if (facts->role && skip_word(words, phrase) && strlen(phrase) > longest) {
            found = kind;
            longest = strlen(phrase);
        }
    }
    return kind_is_victims(found) || found == KIND(SLOW) ? KIND(KIND_UNSPECIFIED) : found;
}

/* What follows "Ranks 2-3 (gpu02) ". */
static const char *skip_who(const char *at)
{
    static const char *const nouns[] = {"Rank ", "Ranks ", "Node ", "Nodes "};
    for (size_t i = 0; i < COUNT_OF(nouns); i++) {
        const char *numbers = skip_word(at, nouns[i]);
        const char *rest =
            numbers ? skip_word(numbers + strspn(numbers, "0123456789,-"), " ") : NULL;
        if (rest)
            return *rest == '(' ? skip_past(rest, ") ") : rest;
    }
    return at;
}

static const char *sentence_of(const char *said)
{
    return skip_word(said, STALL) ? said + strlen(STALL) : said;
}

bool own_lines_read(struct log_reader *reader, const struct line *line)
{
    const char *level = skip_word(line->text, "warn ");
    const char *said = skip_word(level ? level : line->text, "rollcall: ");
    if (!said)
        return false;
    bool is_surer_known = reader->verdict && !reader->was_restarted &&
                          !skip_word(reader->verdict, STALL) && !strstr(reader->verdict, DOUBT) &&
                          strstr(said, DOUBT);
    if (skip_word(said, "the stall has ended") || skip_word(said, "member 0 of ")) {
        replace_text(&reader->verdict, NULL);
    } else if (skip_word(said, "restarting the job (") && reader->is_whole) {
        reader->was_restarted = true;
        progress_note_restart(reader);
    } else if (kind_named(skip_who(sentence_of(said))) && !is_surer_known) {
        reader->was_restarted = false;
        free(reader->verdict);
        reader->verdict = clipped_copy(said, 2 * MAX_LINE_BYTES);
    }
    return true;
}

Diagnosis *own_lines_verdict(const struct log_reader *reader, struct arena *arena)
{
    if (!reader->verdict)
        return NULL;
    const char *sentence = sentence_of(reader->verdict), *numbers = strchr(sentence, ' ') + 1;
    Diagnosis *verdict = message_new(OUR_TYPE(diagnosis), arena);
    if (reader->was_restarted) {
        verdict->summary = arena_printf(
            arena, "No failure was found after the last restart. Before it: %s", sentence);
        return verdict;
    }
    Group *cause = verdict->cause = message_new(OUR_TYPE(group), arena);
    cause->kind = kind_named(skip_who(sentence));
    cause->role = kind_facts(cause->kind)->role;
    char *ranges = arena_strndup(arena, numbers, strspn(numbers, "0123456789,-"));
    SET_TEXT(cause, ranks, skip_word(sentence, "Rank") ? ranges : NULL);
    SET_TEXT(cause, members, skip_word(sentence, "Node") ? ranges : NULL);
    SET_IF(cause, rank, skip_word(sentence, "Rank "), (uint32_t)strtoul(numbers, NULL, 10));
    SET_IF(cause, member, skip_word(sentence, "Node "), (uint32_t)strtoul(numbers, NULL, 10));
    cause->count = HAS(cause, rank) || HAS(cause, member);
    cause->evidence = arena_array(arena, 1, sizeof *cause->evidence);
    cause->evidence[cause->n_evidence++] = "rollcall said so in the log, while it watched the job.";
    verdict->summary = arena_strdup(arena, sentence);
    verdict->confidence = strstr(sentence, DOUBT) ? CONFIDENCE(LIKELY) : CONFIDENCE(PROVEN);
    verdict->is_final = true;
    verdict->state = sentence != reader->verdict     ? DIAGNOSIS_STATE(STALLED)
                     : kind_is_external(cause->kind) ? DIAGNOSIS_STATE(STOPPED)
                                                     : DIAGNOSIS_STATE(FAILED);
    return verdict;
}
