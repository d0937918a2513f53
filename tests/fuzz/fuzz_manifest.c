/* `rollcall inject`: Kubernetes manifests, in YAML or JSON. */
#include <ctype.h>

#include "../../src/inject/documents.h"
#include "fuzz.h"

static const struct passed_flag flags[] = {{"collector", "http://c", .is_for_sidecar = true},
                                           {"on-failure", "stop", .is_for_run = true}};
static const struct inject_config config = {.collector_secret = "collector",
                                            .adds_service = true,
                                            .flags = flags,
                                            .flag_count = COUNT_OF(flags)};

static bool inject(const char *text, size_t size, struct buf *out, struct error *err)
{
    AUTO_BUF struct buf notes = {0};
    return inject_manifests(&(struct manifest){"input", text, size}, 1, &config, out, &notes, err);
}

/* Whether quotes would change the type: a null, a boolean, a merge key, a number or a date. */
static bool is_typed_by_its_text(const struct node *node)
{
    const char *text = node->text;
    bool is_word = isalpha((unsigned char)*text) && needs_quotes(text);
    bool is_number = isdigit((unsigned char)text[*text == '-' || *text == '+']) &&
                     !text[strspn(text, "0123456789+-._:abcdefx")];
    return node->style == YAML_PLAIN_SCALAR_STYLE && !node->tag &&
           (is_null(node) || is_word || is_number || strcmp(text, "<<") == 0);
}

static void require_same(const struct node *read, const struct node *again)
{
    REQUIRE(read->kind == again->kind);
    if (read->kind == SCALAR && is_null(read)) {
        REQUIRE(is_null(again));
        return;
    }
    REQUIRE(read->count == again->count);
    if (read->kind == SCALAR) {
        REQUIRE(memcmp(read->text, again->text, read->count) == 0);
        REQUIRE(is_typed_by_its_text(read) == is_typed_by_its_text(again));
    }
    for (size_t i = 0; read->kind != SCALAR && i < read->count; i++)
        require_same(read->items[i], again->items[i]);
}

/* Whatever is read can be written, and reads back with the same values and types. */
static void require_round_trips(const char *text, size_t size)
{
    struct error err;
    struct editor e = {.err = &err};
    struct documents documents = {0};
    read_manifest(&e, &(struct manifest){"input", text, size}, &documents);
    for (const struct document *at = documents.first; at && !e.failed; at = at->next) {
        if (at->root->kind != MAPPING)
            continue;
        AUTO_BUF struct buf out = {0};
        write_node(&out, at->root);
        struct documents again = {0};
        read_manifest(&e, &(struct manifest){"output", buf_text(&out), out.size}, &again);
        REQUIRE(!e.failed && again.first == again.last);
        require_same(at->root, again.first->root);
    }
    arena_free(&e.arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    require_round_trips((const char *)data, size);

    AUTO_BUF struct buf once = {0};
    AUTO_BUF struct buf twice = {0};
    struct error err = {0};
    if (!inject((const char *)data, size, &once, &err)) {
        require_reason(&err);
        REQUIRE(!once.size);
    } else if (once.size) {
        REQUIRE(inject(buf_text(&once), once.size, &twice, &err));
        REQUIRE(strcmp(buf_text(&once), buf_text(&twice)) == 0);
    }
    return 0;
}
