/* Builds trees from libyaml's events, within the limits on nesting and aliases. */
#include <jansson.h>

#include "base/limits.h"
#include "base/text.h"
#include "documents.h"
#include "json.h"

#define BOM "\xEF\xBB\xBF"

/* What a value weighs, beside its text. */
enum { VALUE_WEIGHT = 32 };

struct reader {
    struct editor *e;
    struct documents *documents;
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    size_t first_line;
    json_t *anchors; /* each name's place in `anchored` */
    struct node *anchored;
    bool is_like_json; /* the document is one flow collection */
};

static size_t count_lines(const char *text, size_t size)
{
    size_t lines = 0;
    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    return lines;
}

static size_t event_line(const struct reader *r)
{
    return r->first_line + r->event.start_mark.line;
}

static bool next_event(struct reader *r)
{
    yaml_event_delete(&r->event);
    const yaml_parser_t *parser = &r->parser;
    if (r->e->failed || yaml_parser_parse(&r->parser, &r->event))
        return !r->e->failed;
    size_t line = parser->error == YAML_READER_ERROR ? count_lines(r->text, parser->problem_offset)
                                                     : parser->problem_mark.line;
    const char *context = parser->context
                              ? arena_printf(&r->e->arena, " %s on line %zu", parser->context,
                                             r->first_line + parser->context_mark.line)
                              : "";
    refuse_at(r->e, r->first_line + line, "not valid YAML or JSON: %s%s", parser->problem, context);
    return false;
}

static bool is_within_limits(struct reader *r, size_t weight, size_t depth)
{
    r->documents->weight += weight;
    if (depth > MAX_MANIFEST_DEPTH)
        refuse_at(r->e, event_line(r), "nested more than %d levels deep", MAX_MANIFEST_DEPTH);
    if (r->documents->weight > MAX_MANIFEST_WEIGHT)
        refuse_at(
            r->e, event_line(r),
            "the input is over %d MiB, with each alias written out and %d bytes for each value",
            MAX_MANIFEST_WEIGHT / MIB, VALUE_WEIGHT);
    return !r->e->failed;
}

static struct node *read_alias(struct reader *r, size_t depth)
{
    const char *name = (const char *)r->event.data.alias.anchor;
    const json_t *place = json_object_get(r->anchors, name);
    if (!place) {
        refuse_at(r->e, event_line(r), "*%.100s: no such anchor ends before it in this document",
                  name);
        return NULL;
    }
    struct node *node = r->anchored->items[json_integer_value(place)];
    return is_within_limits(r, node->weight, depth + node->height) ? node : NULL;
}

static struct node *start_node(struct reader *r, enum node_kind kind, const yaml_char_t *anchor,
                               const yaml_char_t *tag)
{
    struct node *node = new_node(r->e, kind);
    node->anchor = arena_strdup(&r->e->arena, (const char *)anchor);
    node->tag = arena_strdup(&r->e->arena, (const char *)tag);
    node->line = event_line(r);
    node->weight = VALUE_WEIGHT + (tag ? strlen(node->tag) : 0);
    return node;
}

static struct node *read_scalar(struct reader *r, size_t depth)
{
    const yaml_event_t *event = &r->event;
    size_t length = event->data.scalar.length;
    struct node *node = start_node(r, SCALAR, event->data.scalar.anchor, event->data.scalar.tag);
    node->text = memcpy(arena_alloc(&r->e->arena, length + 1), event->data.scalar.value, length);
    node->count = length;
    node->weight += length;
    node->style = r->is_like_json && !needs_quotes(node->text) ? YAML_PLAIN_SCALAR_STYLE
                                                               : event->data.scalar.style;
    return is_within_limits(r, node->weight, depth) ? node : NULL;
}

static struct node *read_node(struct reader *r, size_t depth);

static struct node *read_items(struct reader *r, struct node *node, bool is_flow, size_t depth)
{
    r->is_like_json |= is_flow && depth == 0;
    node->is_flow = is_flow && !r->is_like_json;
    node->height = 1;
    if (!is_within_limits(r, node->weight, depth + 1))
        return NULL;
    while (next_event(r) && r->event.type != YAML_SEQUENCE_END_EVENT &&
           r->event.type != YAML_MAPPING_END_EVENT) {
        struct node *item = read_node(r, depth + 1);
        if (!item)
            return NULL;
        node_append(r->e, node, item);
        node->weight += item->weight;
        node->height = item->height >= node->height ? item->height + 1 : node->height;
    }
    return r->e->failed ? NULL : node;
}

/* Reads the node that the current event begins. Returns NULL after a refusal. */
static struct node *read_node(struct reader *r, size_t depth)
{
    const yaml_event_t *event = &r->event;
    struct node *node;
    switch (event->type) {
    case YAML_ALIAS_EVENT:
        return read_alias(r, depth);
    case YAML_SEQUENCE_START_EVENT:
        node = read_items(r,
                          start_node(r, SEQUENCE, event->data.sequence_start.anchor,
                                     event->data.sequence_start.tag),
                          event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE, depth);
        break;
    case YAML_MAPPING_START_EVENT:
        node = read_items(
            r,
            start_node(r, MAPPING, event->data.mapping_start.anchor, event->data.mapping_start.tag),
            event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE, depth);
        break;
    default:
        node = read_scalar(r, depth);
    }
    if (!node)
        return NULL;
    node->is_editable = false;
    /* An anchor counts only once its node has ended, so no node can contain itself. */
    if (node->anchor) {
        json_object_set_new(r->anchors, node->anchor, json_integer((json_int_t)r->anchored->count));
        node_append(r->e, r->anchored, node);
    }
    return node;
}

/* Follows the parser's line numbers through the text. */
struct cursor {
    const char *at;
    size_t line;
};

static size_t line_break_size(const char *at)
{
    static const char *const breaks[] = {"\n", "\xC2\x85", "\xE2\x80\xA8", "\xE2\x80\xA9"};
    for (size_t i = 0; i < COUNT_OF(breaks); i++)
        if (*at == *breaks[i] && text_after(at, breaks[i]))
            return strlen(breaks[i]);
    return 0;
}

static const char *move_to_line(struct cursor *cursor, size_t line)
{
    while (cursor->line < line && *cursor->at) {
        size_t size = line_break_size(cursor->at);
        cursor->line += size > 0;
        cursor->at += size ? size : 1;
    }
    return cursor->at;
}

/* `text` is what stands before the document's start and belongs to it, or NULL for nothing. */
static struct document *read_document(struct reader *r, const char *text, const char *start)
{
    const yaml_event_t *event = &r->event;
    bool has_directives = event->data.document_start.version_directive ||
                          event->data.document_start.tag_directives.start !=
                              event->data.document_start.tag_directives.end;
    struct document *document = arena_alloc(&r->e->arena, sizeof *document);
    *document = (struct document){.file = r->e->file,
                                  .marker = event->data.document_start.implicit ? NULL : start};

    json_object_clear(r->anchors);
    r->is_like_json = false;
    document->root = next_event(r) ? read_node(r, 0) : NULL;
    next_event(r);
    /* kubectl would take a stream that starts with a brace for JSON. */
    if (!has_directives && !r->is_like_json && r->parser.encoding == YAML_UTF8_ENCODING)
        document->text = text ? text : start;

    struct documents *documents = r->documents;
    *(documents->last ? &documents->last->next : &documents->first) = document;
    return documents->last = document;
}

static void read_yaml(struct editor *e, const char *text, size_t size, size_t first_line,
                      struct documents *documents)
{
    json_auto_t *anchors = must(json_object());
    struct reader r = {.e = e,
                       .documents = documents,
                       .text = text,
                       .first_line = first_line,
                       .anchors = anchors,
                       .anchored = new_node(e, SEQUENCE)};
    yaml_parser_initialize(&r.parser);
    yaml_parser_set_input_string(&r.parser, (const unsigned char *)text, size);
    struct cursor cursor = {text, 0};
    struct document *last = NULL;
    next_event(&r);
    while (next_event(&r) && r.event.type == YAML_DOCUMENT_START_EVENT) {
        const char *start = move_to_line(&cursor, r.event.start_mark.line);
        if (last)
            last->end = start;
        last = read_document(&r, last ? NULL : text, start);
        last->end = text + size;
    }
    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
}

/* As kubectl does, ends every line with \n, and drops the BOM of each file that was joined in. */
static void add_clean_lines(struct buf *out, const char *text, size_t size)
{
    bool starts_line = true;
    for (size_t i = 0; i < size; i++) {
        if (starts_line && size - i >= strlen(BOM) && memcmp(text + i, BOM, strlen(BOM)) == 0) {
            i += strlen(BOM) - 1;
        } else if (text[i] != '\r' || i + 1 == size || text[i + 1] != '\n') {
            starts_line = text[i] == '\n' || text[i] == '\r';
            buf_putc(out, (char)(starts_line ? '\n' : text[i]));
        }
    }
    if (!starts_line)
        buf_putc(out, '\n');
}

void read_manifest(struct editor *e, const struct manifest *manifest, struct documents *documents)
{
    e->file = manifest->name;
    /* No UTF-8 text has these bytes. They start UTF-16's BOM, and libyaml decodes what follows. */
    if (manifest->size && (unsigned char)*manifest->text >= 0xFE) {
        read_yaml(e, manifest->text, manifest->size, 1, documents);
        return;
    }
    AUTO_BUF struct buf clean = {0};
    add_clean_lines(&clean, manifest->text, manifest->size);
    const char *text = memcpy(arena_alloc(&e->arena, clean.size + 1), buf_text(&clean), clean.size);
    const char *end = text + clean.size;

    /* JSON objects may follow each other with no --- between them. */
    size_t line = 1, size;
    while (!e->failed && (size = json_object_size_at(text, (size_t)(end - text)))) {
        AUTO_BUF struct buf yaml = {0};
        json_respell_as_yaml(&yaml, text, size);
        read_yaml(e, buf_text(&yaml), yaml.size, line, documents);
        line += count_lines(text, size);
        text += size;
    }
    read_yaml(e, text, (size_t)(end - text), line, documents);
}
