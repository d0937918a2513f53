#include "excerpt.h"

#include <stdlib.h>

#include "base/text.h"

enum { LONGEST_LINE = 1000, MAX_BYTES_BEFORE = MAX_OUTPUT_BYTES * 3 / 4 };

char *clipped_copy(const char *text, size_t limit)
{
    /* A character has up to four bytes, and one that straddles the limit is dropped whole. */
    struct buf copy = {0};
    buf_add_utf8(&copy, text, strnlen(text, limit + 4));
    char *fitted = xstrndup(buf_text(&copy), utf8_head_length(buf_text(&copy), limit));
    buf_free(&copy);
    return fitted;
}

void excerpt_free(struct excerpt **excerpt)
{
    if (!*excerpt)
        return;
    for (size_t i = 0; i < (*excerpt)->frame_count; i++)
        free((*excerpt)->frames[i]);
    buf_free(&(*excerpt)->output);
    free(*excerpt);
    *excerpt = NULL;
}

void excerpt_add_inner_frame(struct excerpt *excerpt, const char *frame)
{
    if (!excerpt)
        return;
    if (excerpt->frame_count == MAX_FRAMES) {
        free(excerpt->frames[0]);
        excerpt->frame_count--;
        memmove(excerpt->frames, excerpt->frames + 1, excerpt->frame_count * sizeof(char *));
    }
    excerpt->frames[excerpt->frame_count++] = clipped_copy(frame, MAX_FRAME_BYTES);
}

void excerpt_add_outer_frame(struct excerpt *excerpt, const char *frame)
{
    if (!excerpt || excerpt->frame_count == MAX_FRAMES)
        return;
    memmove(excerpt->frames + 1, excerpt->frames, excerpt->frame_count * sizeof(char *));
    excerpt->frames[0] = clipped_copy(frame, MAX_FRAME_BYTES);
    excerpt->frame_count++;
}

void excerpt_add_before(struct excerpt *excerpt, const char *text)
{
    if (!excerpt)
        return;
    struct buf *output = &excerpt->output;
    AUTO_FREE char *line = clipped_copy(text, LONGEST_LINE);
    buf_puts(output, line);
    buf_putc(output, '\n');
    if (output->size <= MAX_BYTES_BEFORE)
        return;
    const char *kept = strchr(buf_text(output) + output->size - MAX_BYTES_BEFORE, '\n') + 1;
    output->size -= (size_t)(kept - output->data);
    memmove(output->data, kept, output->size);
}

bool excerpt_add_after(struct excerpt *excerpt, const char *text)
{
    if (!excerpt)
        return false;
    AUTO_FREE char *line = clipped_copy(text, LONGEST_LINE);
    if (excerpt->output.size + strlen(line) >= MAX_OUTPUT_BYTES)
        return false;
    buf_puts(&excerpt->output, line);
    buf_putc(&excerpt->output, '\n');
    return true;
}

void excerpt_copy_to(Finding *finding, const struct excerpt *excerpt, struct arena *arena)
{
    finding->n_stack = excerpt->frame_count;
    finding->stack = arena_array(arena, excerpt->frame_count, sizeof *finding->stack);
    for (size_t i = 0; i < excerpt->frame_count; i++)
        finding->stack[i] = arena_strdup(arena, excerpt->frames[i]);
    if (excerpt->output.size)
        SET(finding, output, arena_strndup(arena, excerpt->output.data, excerpt->output.size));
}
