/* Reading and cleaning text that came from outside. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"
#include "base/buf.h"

#define UTF8_REPLACEMENT "\xEF\xBF\xBD"

struct text_list {
    const char **items;
    size_t count;
};

/* The list always has a NULL after its last item. */
void text_list_add(struct text_list *list, const char *text, struct arena *arena);

bool text_list_has(const struct text_list *list, const char *text);

/* Either may be NULL, which equals only NULL. */
bool text_equal(const char *a, const char *b);

/* What follows `prefix` in `text`, or NULL if it does not start with it. */
const char *text_after(const char *text, const char *prefix);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);

/* In place, and of ASCII alone. */
char *text_to_lower(char *text);

/* Decimal digits and nothing else. */
bool text_to_uint(const char *text, uint64_t max, uint64_t *number);

/* Moves past a UTF-8 byte order mark, if there is one. */
void text_skip_bom(const char **text, size_t *size);

/* The length of the valid UTF-8 character at `text`, or 0. */
size_t utf8_char_length(const char *text, size_t size);

/* The length of the longest start, and the longest end, that is whole characters in `most` bytes.
 */
size_t utf8_head_length(const char *text, size_t most);
const char *utf8_tail(const char *text, size_t most);

bool utf8_is_valid(const char *text, size_t size);

/* Whether it is UTF-8 without control characters, and so fit to be a name. */
bool text_is_plain(const char *text);

/* Whether it has only what a host's name may, and so is safe as a word of a shell. */
bool text_is_host_name(const char *text);

/* Adds `text` with U+FFFD for each NUL and each byte that is not UTF-8. */
void buf_add_utf8(struct buf *buf, const char *text, size_t size);

/* Adds `text` with control characters escaped, to keep it on one line of a log or terminal. */
void buf_add_printable(struct buf *buf, const char *text);

/* A hash for fingerprints and checksums. It is no defence against an adversary. */
uint64_t text_hash(const void *bytes, size_t size);
