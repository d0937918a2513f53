/*
 * YAML as a tree that keeps each scalar's style and tag, and so its type. libyaml's own tree
 * forgets which tags were written, and the names of anchors.
 *
 * An alias is a second pointer to its anchor's node. So no node that was read is ever changed:
 * editing copies each node on the way to the change, and whatever shared it keeps the original.
 */
#pragma once

#include <yaml.h>

#include "base/arena.h"
#include "base/buf.h"
#include "base/error.h"

enum node_kind { SCALAR, SEQUENCE, MAPPING };

struct node {
    enum node_kind kind;
    yaml_scalar_style_t style;
    bool is_flow, is_editable;
    const char *anchor, *tag;
    const char *text;    /* a scalar's, which may hold NULs */
    struct node **items; /* a mapping's are key, value, key, value */
    size_t count;        /* of bytes or of items */
    size_t capacity;
    size_t line;           /* from 1, or 0 for a node that we made */
    size_t weight, height; /* as read, with every alias written out */
};

/* The first refusal is kept and the work goes on harmlessly, so callers need to check only once. */
struct editor {
    struct arena arena;
    const char *file, *subject; /* what messages are about; the subject may be NULL */
    struct buf *notes;
    struct error *err;
    bool failed;
};

void refuse_at(struct editor *e, size_t line, const char *format, ...) PRINTF_LIKE(3, 4);
void note_at(struct editor *e, size_t line, const char *format, ...) PRINTF_LIKE(3, 4);

/* Reading. A NULL node has nothing in it, and a null value counts as absent. */

bool is_null(const struct node *node);
/* NULL unless the node is a scalar. */
const char *text_of(const struct node *node);
size_t length_of(const struct node *sequence);
bool nodes_equal(const struct node *a, const struct node *b);

/* The value of one key, through merge keys, of whatever kind it is. */
struct node *node_get(struct editor *e, const struct node *mapping, const char *key);

/* These follow a path such as "spec.template", and refuse a value of another type. */
struct node *node_find(struct editor *e, struct node *mapping, const char *path,
                       enum node_kind kind);
const char *find_text(struct editor *e, struct node *mapping, const char *path);
long find_count(struct editor *e, struct node *mapping, const char *path, long if_absent);
bool find_switch(struct editor *e, struct node *mapping, const char *path, bool if_absent);

/* The last mapping in the sequence whose `key` is `value`, as a pod takes the last variable. */
struct node *find_item(struct editor *e, const struct node *sequence, const char *key,
                       const char *value);

/* The line of the path's value, or of as much of the path as there is. */
size_t line_of(struct editor *e, struct node *mapping, const char *path);

/* Making and changing. What is to be changed must have come from one of these functions. */

struct node *new_node(struct editor *e, enum node_kind kind);
/* A string, quoted if it could be read as anything else. */
struct node *new_text(struct editor *e, const char *text);
/* A number or a boolean. */
struct node *new_plain(struct editor *e, const char *text);
/* From pairs of a key and a node, up to a NULL key. A pair whose node is NULL is left out. */
__attribute__((sentinel)) struct node *new_mapping(struct editor *e, ...);

bool needs_quotes(const char *text);

struct node *copy_of(struct editor *e, const struct node *node);
/* Makes whatever of the path is missing. */
struct node *node_edit(struct editor *e, struct node *mapping, const char *path,
                       enum node_kind kind);
struct node *edit_item(struct editor *e, struct node *sequence, const struct node *item);

void node_set(struct editor *e, struct node *mapping, const char *key, struct node *value);
void set_if_absent(struct editor *e, struct node *mapping, const char *key, struct node *value);
void node_insert(struct editor *e, struct node *collection, size_t at, struct node *item);
void node_append(struct editor *e, struct node *collection, struct node *item);
