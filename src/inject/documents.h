/* From a manifest's text to its documents, and back. */
#pragma once

#include "inject/inject.h"
#include "node.h"

struct document {
    struct document *next;
    const char *file;
    struct node *root;
    /* The YAML as it was written, comments and all; NULL if it cannot be passed on like that. */
    const char *text, *end;
    const char *marker; /* its ---, if it has one */
};

struct documents {
    struct document *first, *last;
    size_t weight;
};

/* Adds to `documents`, or refuses. */
void read_manifest(struct editor *e, const struct manifest *manifest, struct documents *documents);

/* Each of these adds a document to the stream in `out`. */
void write_node(struct buf *out, const struct node *root);
void write_unchanged(struct buf *out, const struct document *document);
