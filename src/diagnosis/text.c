#include "diagnosis/text.h"

#include "base/text.h"
#include "wording.h"

static void add_lines(struct buf *out, const char *indent, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && (rest || *line);) {
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        buf_puts(out, indent);
        buf_add_printable(out, line);
        buf_putc(out, '\n');
    }
}

static void add_list(struct buf *out, const char *heading, char *const *items, size_t count)
{
    buf_printf(out, "%s%s", count ? heading : "", count ? ":\n" : "");
    for (size_t i = 0; i < count; i++)
        add_lines(out, "  ", items[i]);
}

void diagnosis_to_text(struct buf *out, const Diagnosis *diagnosis)
{
    /* A caller without a token is told who and what, and none of the words. */
    AUTO_BUF struct buf summary = {0};
    buf_puts(&summary, diagnosis->summary);
    if (!summary.size && diagnosis->cause)
        wording_add_sentence(&summary, diagnosis->cause, NULL);
    add_lines(out, "", summary.size ? buf_text(&summary) : "No cause is known.");
    const Group *cause = diagnosis->cause;
    const Group *shown = cause ? cause : diagnosis->n_others ? diagnosis->others[0] : NULL;
    if (shown) {
        add_list(out, "How we know", shown->evidence, shown->n_evidence);
        add_list(out, "Stack, outermost first", shown->stack, shown->n_stack);
        add_list(out, "Output", &shown->output, HAS(shown, output));
    }
    buf_puts(out, !diagnosis->n_others ? "" : cause ? "Others:\n" : "Ranks:\n");
    for (size_t i = 0; i < diagnosis->n_others; i++) {
        AUTO_BUF struct buf sentence = {0};
        wording_add_sentence(&sentence, diagnosis->others[i], NULL);
        add_lines(out, "  ", buf_text(&sentence));
    }
}

void diagnosis_advice_to_text(struct buf *out, const Diagnosis *diagnosis)
{
    const Advice *advice = diagnosis->advice;
    if (!advice)
        return;
    buf_printf(out, "Advice: %s. ",
               advice->action == ACTION(FIX)            ? "fix the job"
               : advice->action == ACTION(REPLACE_NODE) ? "replace the node"
                                                        : "retry");
    buf_add_printable(out, advice->why);
}

void diagnosis_notes_to_text(struct buf *out, const Diagnosis *diagnosis)
{
    for (size_t i = 0; i < diagnosis->n_notes; i++)
        if (!strstr(diagnosis->summary, diagnosis->notes[i]->text))
            add_lines(out, "Note: ", diagnosis->notes[i]->text);
    diagnosis_advice_to_text(out, diagnosis);
    buf_puts(out, diagnosis->advice ? "\n" : "");
}
