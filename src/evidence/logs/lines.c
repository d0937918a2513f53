#include "lines.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { BELL = 0x07, ESCAPE = 0x1b };

static void append(struct line_assembler *lines, const char *bytes, size_t size)
{
    size_t room = LINE_BYTES - lines->size;
    size_t fitting = size < room ? size : room;
    memcpy(lines->text + lines->size, bytes, fitting);
    lines->size += fitting;

    size_t excess = size - fitting;
    if (!excess)
        return;
    char *tail = lines->text + LINE_HEAD_BYTES;
    size_t fresh = excess < LINE_TAIL_BYTES ? excess : LINE_TAIL_BYTES;
    memmove(tail, tail + fresh, LINE_TAIL_BYTES - fresh);
    memcpy(tail + LINE_TAIL_BYTES - fresh, bytes + size - fresh, fresh);
}

/* Most lines are clean already, so this looks at eight bytes at a time. */
static size_t clean_length(const char *text, size_t size)
{
    const uint64_t each_byte = UINT64_C(0x0101010101010101);
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        bool has_byte_below_space = (word - each_byte * ' ') & ~word & each_byte * 0x80;
        if (has_byte_below_space)
            break;
    }
    while (at < size && (unsigned char)text[at] >= ' ')
        at++;
    return at;
}

/* `at` is just after an escape character. Returns where the sequence ends. */
static size_t skip_escape(const char *text, size_t at, size_t size)
{
    if (at == size)
        return at;
    char introducer = text[at++];
    if (introducer == '[') {
        while (at < size && text[at] >= ' ' && text[at] < '@')
            at++;
        return at < size ? at + 1 : at;
    }
    /* A title or a link runs to a bell, or to another escape sequence. */
    while (introducer == ']' && at < size && text[at] != BELL && text[at] != ESCAPE)
        at++;
    return introducer == '(' && at < size ? at + 1 : at;
}

static size_t clean(char *text, size_t size, bool may_be_pasted)
{
    /* A log that was pasted through a web page has no-break spaces, which start with this byte. */
    const char *suspect = may_be_pasted ? memchr(text, 0xC2, size) : NULL;
    size_t kept = clean_length(text, suspect ? (size_t)(suspect - text) : size);
    for (size_t at = kept; at < size;) {
        char c = text[at++];
        if (may_be_pasted && c == '\xC2' && at < size && text[at] == '\xA0') {
            c = ' ';
            at++;
        }
        if (c == ESCAPE)
            at = skip_escape(text, at, size);
        else if ((unsigned char)c >= ' ' || c == '\t')
            text[kept++] = c;
    }
    while (kept && text[kept - 1] == ' ')
        kept--;
    text[kept] = '\0';
    return kept;
}

void lines_break(struct line_assembler *lines)
{
    size_t size = clean(lines->text, lines->size, lines->may_be_pasted);
    lines->size = 0;
    if (size)
        lines->on_line(lines->context, lines->text, size);
}

static const char *find_or_end(const char *at, const char *end, char wanted)
{
    const char *found = memchr(at, wanted, (size_t)(end - at));
    return found ? found : end;
}

void lines_feed(struct line_assembler *lines, const char *bytes, size_t size)
{
    if (!size)
        return;
    const char *end = bytes + size;
    const char *newline = find_or_end(bytes, end, '\n');
    const char *carriage_return = find_or_end(bytes, end, '\r');
    for (;;) {
        const char *stop = newline < carriage_return ? newline : carriage_return;
        append(lines, bytes, (size_t)(stop - bytes));
        if (stop == end)
            return;
        lines_break(lines);
        bytes = stop + 1;
        if (stop == newline)
            newline = find_or_end(bytes, end, '\n');
        else
            carriage_return = find_or_end(bytes, end, '\r');
    }
}
