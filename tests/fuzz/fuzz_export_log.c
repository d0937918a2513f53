/* An export log as --follow reads it: a line at a time, going on after a bad one. */
#include "base/json_split.h"
#include "fuzz.h"
#include "runs/lease.h"

static bool follow_line(struct store *store, void *context, struct error *err)
{
    const struct json_span *line = context;
    AUTO_IMPORT struct import import = {.store = store, .now = NOW, .is_followed = true};
    return import_log_line(&import, line->at, (size_t)(line->end - line->at), err);
}

static bool end_session(struct store *store, UNUSED void *context, struct error *err)
{
    return abort_followed_runs(store, NOW, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_STORE struct store store;
    open_sample_store(&store);
    uint64_t revision = store.revision;
    for (const char *at = (const char *)data, *end = at + size; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        try_write(&store, follow_line, &(struct json_span){at, newline ? newline : end});
        at = newline ? newline + 1 : end;
    }
    if (store.revision != revision) {
        require_faithful_exports(&store);
        try_write(&store, end_session, NULL);
    }
    return 0;
}
