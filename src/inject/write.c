/* Writes trees as libyaml's events. */
#include <assert.h>
#include <jansson.h>

#include "documents.h"

struct writer {
    yaml_emitter_t emitter;
    json_t *anchors; /* the address of the node that each name was last given to */
};

static int add_output(void *out, unsigned char *bytes, size_t size)
{
    buf_add(out, bytes, size);
    return 1;
}

/* Our trees are well formed and all UTF-8, so only a lack of memory can fail libyaml. */
static void emit(struct writer *w, int is_made, yaml_event_t *event)
{
    must(is_made && yaml_emitter_emit(&w->emitter, event) ? event : NULL);
}

static bool is_plain(const struct node *node)
{
    return node->kind == SCALAR && node->style == YAML_PLAIN_SCALAR_STYLE;
}

/* Between brackets libyaml quotes a scalar that is empty or has a colon, and so makes it a string.
 */
static bool fits_flow_style(const struct node *node)
{
    if (node->kind == SCALAR)
        return !is_plain(node) || (node->count && !strchr(node->text, ':'));
    for (size_t i = 0; i < node->count; i++)
        if (!node->is_flow || !fits_flow_style(node->items[i]))
            return false;
    return true;
}

/* libyaml would end a line with Unicode's separators, where kubectl looks for \n before a ---. */
static yaml_scalar_style_t style_of(const struct node *node)
{
    bool has_separator = strstr(node->text, "\u2028") || strstr(node->text, "\u2029");
    return has_separator ? YAML_DOUBLE_QUOTED_SCALAR_STYLE : node->style;
}

static void write_scalar(struct writer *w, const struct node *node, bool is_key)
{
    /* An empty key would be quoted too. */
    bool is_null_key = is_key && is_plain(node) && !node->count && !node->tag;
    yaml_event_t event;
    emit(w,
         yaml_scalar_event_initialize(
             &event, (const yaml_char_t *)node->anchor, (const yaml_char_t *)node->tag,
             (const yaml_char_t *)(is_null_key ? "~" : node->text),
             is_null_key ? 1 : (int)node->count, !node->tag, !node->tag, style_of(node)),
         &event);
}

/* An anchor goes where its node first appears, since its first place may have been edited. */
static bool write_alias(struct writer *w, const struct node *node)
{
    json_int_t address = (json_int_t)(intptr_t)node;
    if (!node->anchor || json_integer_value(json_object_get(w->anchors, node->anchor)) != address)
        return false;
    yaml_event_t event;
    emit(w, yaml_alias_event_initialize(&event, (const yaml_char_t *)node->anchor), &event);
    return true;
}

static void write_value(struct writer *w, const struct node *node, bool is_key)
{
    if (write_alias(w, node))
        return;
    if (node->anchor)
        json_object_set_new(w->anchors, node->anchor, json_integer((json_int_t)(intptr_t)node));
    if (node->kind == SCALAR) {
        write_scalar(w, node, is_key);
        return;
    }

    const yaml_char_t *anchor = (const yaml_char_t *)node->anchor;
    const yaml_char_t *tag = (const yaml_char_t *)node->tag;
    bool is_mapping = node->kind == MAPPING, is_flow = fits_flow_style(node);
    yaml_event_t event;
    emit(w,
         is_mapping ? yaml_mapping_start_event_initialize(&event, anchor, tag, !tag,
                                                          is_flow ? YAML_FLOW_MAPPING_STYLE
                                                                  : YAML_BLOCK_MAPPING_STYLE)
                    : yaml_sequence_start_event_initialize(&event, anchor, tag, !tag,
                                                           is_flow ? YAML_FLOW_SEQUENCE_STYLE
                                                                   : YAML_BLOCK_SEQUENCE_STYLE),
         &event);
    for (size_t i = 0; i < node->count; i++)
        write_value(w, node->items[i], is_mapping && i % 2 == 0);
    emit(w,
         is_mapping ? yaml_mapping_end_event_initialize(&event)
                    : yaml_sequence_end_event_initialize(&event),
         &event);
}

void write_node(struct buf *out, const struct node *root)
{
    assert(root->kind == MAPPING);
    if (out->size)
        buf_puts(out, "---\n");
    json_auto_t *anchors = must(json_object());
    struct writer w = {.anchors = anchors};
    yaml_emitter_initialize(&w.emitter);
    yaml_emitter_set_output(&w.emitter, add_output, out);
    yaml_emitter_set_unicode(&w.emitter, true);
    yaml_emitter_set_width(&w.emitter, -1);

    yaml_event_t event;
    emit(&w, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING), &event);
    emit(&w, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true), &event);
    write_value(&w, root, false);
    emit(&w, yaml_document_end_event_initialize(&event, true), &event);
    emit(&w, yaml_stream_end_event_initialize(&event), &event);
    yaml_emitter_delete(&w.emitter);
}

void write_unchanged(struct buf *out, const struct document *document)
{
    if (!document->text) {
        if (!is_null(document->root))
            write_node(out, document->root);
        return;
    }
    /* Lines above the marker could become part of the last document's last value. */
    const char *start = out->size && document->marker ? document->marker : document->text;
    if (out->size && !document->marker)
        buf_puts(out, "---\n");
    buf_add(out, start, (size_t)(document->end - start));
}
