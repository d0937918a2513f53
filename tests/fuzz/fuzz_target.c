/* A request's path and query. */
#include "base/encoding.h"
#include "base/text.h"
#include "fuzz.h"
#include "io/http/target.h"

static void add_encoded(struct buf *out, char separator, const char *text)
{
    REQUIRE(utf8_is_valid(text, strlen(text)));
    buf_putc(out, separator);
    percent_encode(out, text, "");
}

/* One spelling for all targets that mean the same. */
static void spell(struct buf *out, const struct target *target, bool is_whole)
{
    for (size_t i = 0; i < target->segment_count; i++) {
        REQUIRE(*target->segments[i]);
        add_encoded(out, '/', target->segments[i]);
    }
    buf_puts(out, "/?");
    for (size_t i = 0; i < target->query_count; i++) {
        const char *name = target->query[i].name;
        if (!is_whole && (strcmp(name, "wait") == 0 || *name == '_'))
            continue;
        add_encoded(out, '&', name);
        add_encoded(out, '=', target->query[i].value);
    }
}

static void require_meaning(const char *text, const struct target *meant, bool is_whole)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUF struct buf expected = {0}, got = {0};
    struct target target;
    struct error err;
    REQUIRE(target_parse(text, &arena, &target, &err));
    spell(&expected, meant, is_whole);
    spell(&got, &target, true);
    REQUIRE(strcmp(buf_text(&expected), buf_text(&got)) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = input_text(data, size);
    AUTO_ARENA struct arena arena = {0};
    struct target target;
    struct error err = {0};
    if (!target_parse(text, &arena, &target, &err)) {
        require_reason(&err);
        return 0;
    }
    AUTO_BUF struct buf spelled = {0};
    spell(&spelled, &target, true);
    require_meaning(buf_text(&spelled), &target, true);

    /* Answers are cached by resource, so two targets that share one must mean the same. */
    AUTO_FREE char *resource = xasprintf("/%s", target.resource);
    require_meaning(resource, &target, false);
    return 0;
}
