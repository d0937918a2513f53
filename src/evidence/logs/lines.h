/* Puts lines together from pieces, and cleans them of colours and control characters. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* An endless line loses its middle. Its end is kept because an error may be printed right there. */
enum { LINE_HEAD_BYTES = 4096, LINE_TAIL_BYTES = 1024 };
enum { LINE_BYTES = LINE_HEAD_BYTES + LINE_TAIL_BYTES };

struct line_assembler {
    /* Gets each line that is not empty, and may change it. */
    void (*on_line)(void *context, char *text, size_t size);
    void *context;
    bool may_be_pasted;
    size_t size;
    char text[LINE_BYTES + 1];
};

/* A carriage return ends a line too, so each state of a progress bar is a line. */
void lines_feed(struct line_assembler *lines, const char *bytes, size_t size);

/* Ends the unfinished line. */
void lines_break(struct line_assembler *lines);
