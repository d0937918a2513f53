/*
 * A logger or a CI system may put the same words before every line. A traceback shows what they
 * are, since they stand before its header and again before its first frame.
 */
#include <stdlib.h>

#include "internal.h"

enum { LONGEST_MARGIN = 160 };

/* What follows the margin, in which any number may have changed; or NULL. */
static const char *skip_margin(const char *at, const char *margin)
{
    while (*margin) {
        if (is_digit(*margin) && is_digit(*at)) {
            margin += strspn(margin, "0123456789");
            at += strspn(at, "0123456789");
        } else if (*margin == *at) {
            margin++;
            at++;
        } else {
            /* An empty line has lost the space at its end. */
            return !*at && !*skip_spaces(margin) ? at : NULL;
        }
    }
    return at;
}

void margin_propose(struct writer *writer, const struct line *header)
{
    size_t size = (size_t)(strstr(header->text, "Traceback (most") - header->text);
    if (!size || size > LONGEST_MARGIN)
        return;
    free(writer->margin);
    writer->margin = xstrndup(header->text, size);
    writer->is_margin_sure = false;
}

void margin_strip(struct writer *writer, struct line *line)
{
    const char *rest = skip_margin(line->text, writer->margin);
    writer->is_margin_sure |= skip_word(rest, "  File \"") != NULL;
    if (!writer->is_margin_sure) {
        free(writer->margin);
        writer->margin = NULL;
    } else if (rest) {
        line->size -= (size_t)(rest - line->text);
        line->text = rest;
        line->margin = writer->margin;
    }
}
