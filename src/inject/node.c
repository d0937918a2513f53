#include "node.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"

#define YAML_MERGE_TAG "tag:yaml.org,2002:merge"

static const char *const true_words[] = {"true", "yes", "y", "on", NULL};
static const char *const false_words[] = {"false", "no", "n", "off", NULL};
static const char *const null_words[] = {"", "~", "null", NULL};
static const char *const kind_names[] = {"a single value", "a list", "a mapping"};

static char *describe(const struct editor *e, size_t line, const char *format, va_list args)
    PRINTF_LIKE(3, 0);

static char *describe(const struct editor *e, size_t line, const char *format, va_list args)
{
    AUTO_FREE char *message = xvasprintf(format, args);
    struct buf text = {0};
    buf_add_printable(&text, e->file);
    if (line)
        buf_printf(&text, ", line %zu", line);
    buf_puts(&text, ": ");
    if (e->subject) {
        buf_add_printable(&text, e->subject);
        buf_puts(&text, ": ");
    }
    buf_add_printable(&text, message);
    return buf_take(&text);
}

void refuse_at(struct editor *e, size_t line, const char *format, ...)
{
    if (e->failed)
        return;
    e->failed = true;
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = describe(e, line, format, args);
    va_end(args);
    error_set(e->err, ERR_ENVIRONMENT, "%s", text);
}

void note_at(struct editor *e, size_t line, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = describe(e, line, format, args);
    va_end(args);
    buf_printf(e->notes, "%s\n", text);
}

static bool is_among(const char *text, const char *const *words)
{
    while (*words && strcasecmp(text, *words) != 0)
        words++;
    return *words;
}

/* Whether the node is a scalar that may have the type which `tag` names. */
static bool may_be(const struct node *node, const char *tag)
{
    return node->kind == SCALAR &&
           (node->tag ? text_equal(node->tag, tag) : node->style == YAML_PLAIN_SCALAR_STYLE);
}

bool is_null(const struct node *node)
{
    return !node || (may_be(node, YAML_NULL_TAG) && is_among(node->text, null_words));
}

const char *text_of(const struct node *node)
{
    return node && node->kind == SCALAR ? node->text : NULL;
}

size_t length_of(const struct node *sequence)
{
    return sequence && sequence->kind == SEQUENCE ? sequence->count : 0;
}

bool nodes_equal(const struct node *a, const struct node *b)
{
    if (a == b)
        return true;
    if (a->kind != b->kind || a->count != b->count || !text_equal(a->tag, b->tag))
        return false;
    if (a->kind == SCALAR)
        return a->style == b->style && memcmp(a->text, b->text, a->count) == 0;
    for (size_t i = 0; i < a->count; i++)
        if (!nodes_equal(a->items[i], b->items[i]))
            return false;
    return true;
}

static bool is_key(const struct node *node, const char *key)
{
    return text_equal(text_of(node), key) && node->count == strlen(key);
}

static bool is_merge_key(const struct node *node)
{
    return is_key(node, "<<") && may_be(node, YAML_MERGE_TAG);
}

static struct node *value_of(struct editor *e, const struct node *mapping, const char *key);

/* Of several merged mappings, the first that has the key wins. */
static struct node *merged_value_of(struct editor *e, const struct node *merged, const char *key)
{
    struct node *value = value_of(e, merged, key);
    for (size_t i = 0; !value && i < length_of(merged); i++)
        value = value_of(e, merged->items[i], key);
    return value;
}

static struct node *value_of(struct editor *e, const struct node *mapping, const char *key)
{
    struct node *value = NULL;
    for (size_t i = 0; mapping && mapping->kind == MAPPING && i < mapping->count; i += 2) {
        const struct node *name = mapping->items[i];
        if (is_key(name, key))
            value = mapping->items[i + 1];
        struct node *merged =
            is_merge_key(name) ? merged_value_of(e, mapping->items[i + 1], key) : NULL;
        if (merged && value && !nodes_equal(merged, value))
            refuse_at(e, name->line,
                      "this << sets %s again, and kubectl lets it win, though YAML does not; put "
                      "the << first",
                      key);
        value = merged ? merged : value;
    }
    return value;
}

struct node *node_get(struct editor *e, const struct node *mapping, const char *key)
{
    struct node *value = value_of(e, mapping, key);
    return is_null(value) ? NULL : value;
}

static struct node *lookup_kind(struct editor *e, const struct node *mapping, const char *key,
                                enum node_kind kind)
{
    struct node *value = node_get(e, mapping, key);
    if (!value || value->kind == kind)
        return value;
    refuse_at(e, value->line, "%s: expected %s, got %s", key, kind_names[kind],
              kind_names[value->kind]);
    return NULL;
}

struct node *node_find(struct editor *e, struct node *mapping, const char *path,
                       enum node_kind kind)
{
    AUTO_FREE char *keys = xstrdup(path);
    struct node *node = mapping;
    for (char *rest = keys, *key; (key = strsep(&rest, "."));)
        node = lookup_kind(e, node, key, rest ? MAPPING : kind);
    return node;
}

const char *find_text(struct editor *e, struct node *mapping, const char *path)
{
    const char *text = text_of(node_find(e, mapping, path, SCALAR));
    return text && *text ? text : NULL;
}

long find_count(struct editor *e, struct node *mapping, const char *path, long if_absent)
{
    const struct node *node = node_find(e, mapping, path, SCALAR);
    if (!node)
        return if_absent;
    /* kubectl reads YAML 1.1, in which 010 is octal, and takes 3.0 for 3. */
    char *end;
    long count = strtol(node->text, &end, 0);
    if (end > node->text && *end == '.')
        end += 1 + strspn(end + 1, "0");
    if (may_be(node, YAML_INT_TAG) && !*end && count >= 0 && count <= INT32_MAX)
        return count;
    refuse_at(e, node->line, "%s: expected a whole number without quotes, got \"%.100s\"", path,
              node->text);
    return if_absent;
}

bool find_switch(struct editor *e, struct node *mapping, const char *path, bool if_absent)
{
    const struct node *node = node_find(e, mapping, path, SCALAR);
    if (!node)
        return if_absent;
    bool is_true = is_among(node->text, true_words);
    if (!may_be(node, YAML_BOOL_TAG) || !(is_true || is_among(node->text, false_words)))
        refuse_at(e, node->line, "%s: expected true or false without quotes, got \"%.100s\"", path,
                  node->text);
    return is_true;
}

struct node *find_item(struct editor *e, const struct node *sequence, const char *key,
                       const char *value)
{
    for (size_t i = length_of(sequence); value && i-- > 0;)
        if (text_equal(text_of(node_get(e, sequence->items[i], key)), value))
            return sequence->items[i];
    return NULL;
}

size_t line_of(struct editor *e, struct node *mapping, const char *path)
{
    AUTO_FREE char *keys = xstrdup(path);
    size_t line = 0;
    char *rest = keys;
    for (const struct node *node = mapping; node;
         node = rest ? node_get(e, node, strsep(&rest, ".")) : NULL)
        line = node->line ? node->line : line;
    return line;
}

struct node *new_node(struct editor *e, enum node_kind kind)
{
    struct node *node = arena_alloc(&e->arena, sizeof *node);
    *node = (struct node){.kind = kind, .is_editable = true};
    return node;
}

struct node *new_plain(struct editor *e, const char *text)
{
    struct node *node = new_node(e, SCALAR);
    node->style = YAML_PLAIN_SCALAR_STYLE;
    node->text = text;
    node->count = strlen(text);
    return node;
}

/* Only the type matters here. libyaml adds the quotes that the syntax needs. */
bool needs_quotes(const char *text)
{
    return !(isalpha((unsigned char)*text) || *text == '/') || is_among(text, true_words) ||
           is_among(text, false_words) || is_among(text, null_words);
}

struct node *new_text(struct editor *e, const char *text)
{
    struct node *node = new_plain(e, text);
    if (needs_quotes(text))
        node->style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    return node;
}

struct node *new_mapping(struct editor *e, ...)
{
    struct node *mapping = new_node(e, MAPPING);
    va_list args;
    va_start(args, e);
    for (const char *key; (key = va_arg(args, const char *));)
        set_if_absent(e, mapping, key, va_arg(args, struct node *));
    va_end(args);
    return mapping;
}

struct node *copy_of(struct editor *e, const struct node *node)
{
    assert(node->kind != SCALAR);
    struct node *copy = new_node(e, node->kind);
    copy->is_flow = node->is_flow && node->count;
    copy->tag = node->tag;
    copy->line = node->line;
    for (size_t i = 0; i < node->count; i++)
        node_append(e, copy, node->items[i]);
    return copy;
}

struct node *node_edit(struct editor *e, struct node *mapping, const char *path,
                       enum node_kind kind)
{
    struct node *node = mapping;
    for (char *rest = arena_strdup(&e->arena, path), *key; (key = strsep(&rest, "."));) {
        enum node_kind expected = rest ? MAPPING : kind;
        struct node *child = lookup_kind(e, node, key, expected);
        if (!child || !child->is_editable) {
            child = child ? copy_of(e, child) : new_node(e, expected);
            node_set(e, node, key, child);
        }
        node = child;
    }
    return node;
}

struct node *edit_item(struct editor *e, struct node *sequence, const struct node *item)
{
    assert(sequence->is_editable);
    if (item->kind != MAPPING) {
        refuse_at(e, item->line, "expected a mapping, got %s", kind_names[item->kind]);
        return new_node(e, MAPPING);
    }
    size_t at = 0;
    while (sequence->items[at] != item)
        at++;
    if (!item->is_editable)
        sequence->items[at] = copy_of(e, item);
    return sequence->items[at];
}

/* A key has to stand after any merge key, or kubectl would let the merged value win. */
void node_set(struct editor *e, struct node *mapping, const char *key, struct node *value)
{
    assert(mapping->is_editable);
    bool is_overridden = false;
    for (size_t end = mapping->count; end > 0; end -= 2) {
        struct node **pair = mapping->items + end - 2;
        if (is_merge_key(pair[0])) {
            is_overridden |= merged_value_of(e, pair[1], key) != NULL;
        } else if (is_key(pair[0], key) && !is_overridden) {
            pair[1] = value;
            return;
        } else if (is_key(pair[0], key)) {
            memmove(pair, pair + 2, (mapping->count - end) * sizeof *pair);
            mapping->count -= 2;
        }
    }
    node_append(e, mapping, new_text(e, key));
    node_append(e, mapping, value);
}

void set_if_absent(struct editor *e, struct node *mapping, const char *key, struct node *value)
{
    if (value && !node_get(e, mapping, key))
        node_set(e, mapping, key, value);
}

void node_insert(struct editor *e, struct node *collection, size_t at, struct node *item)
{
    assert(collection->is_editable && at <= collection->count);
    if (collection->count == collection->capacity) {
        collection->capacity = collection->capacity * 2 + 4;
        struct node **items = arena_array(&e->arena, collection->capacity, sizeof *items);
        for (size_t i = 0; i < collection->count; i++)
            items[i] = collection->items[i];
        collection->items = items;
    }
    struct node **slot = collection->items + at;
    memmove(slot + 1, slot, (collection->count++ - at) * sizeof *slot);
    *slot = item;
}

void node_append(struct editor *e, struct node *collection, struct node *item)
{
    node_insert(e, collection, collection->count, item);
}
