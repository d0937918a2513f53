/* The bounded stack and output that go with an error. Functions that add do nothing to a NULL. */
#pragma once

#include "base/buf.h"
#include "diagnosis/messages.h"

struct excerpt {
    char *frames[MAX_FRAMES];
    size_t frame_count;
    struct buf output;
};

/* At most `limit` bytes of valid UTF-8, for the caller to free. */
char *clipped_copy(const char *text, size_t limit);

/* Frees it, and sets it to NULL. */
void excerpt_free(struct excerpt **excerpt);

/* With too many frames, the innermost are kept. */
void excerpt_add_inner_frame(struct excerpt *excerpt, const char *frame);
void excerpt_add_outer_frame(struct excerpt *excerpt, const char *frame);

/* A line up to and including the error's. Older lines make room for it. */
void excerpt_add_before(struct excerpt *excerpt, const char *text);

/* A line after the error's, if there is room. Returns whether there was. */
bool excerpt_add_after(struct excerpt *excerpt, const char *text);

void excerpt_copy_to(Finding *finding, const struct excerpt *excerpt, struct arena *arena);
