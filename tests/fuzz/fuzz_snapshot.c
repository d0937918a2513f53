/* POST /v1/snapshot, from seeds that are protobuf and JSON snapshots. */
#include "codec/wire.h"
#include "fuzz.h"

static bool post_snapshot(struct store *store, void *context, struct error *err)
{
    const struct wire_reader *body = context;
    AUTO_IMPORT struct import import = {.store = store, .now = NOW};
    return import_any(&import, (const char *)body->at, (size_t)(body->end - body->at), err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_STORE struct store store;
    open_sample_store(&store);
    uint64_t revision = store.revision;
    if (try_write(&store, post_snapshot, &(struct wire_reader){data, data + size}) &&
        store.revision != revision) {
        require_faithful_exports(&store);
        require_workable_runs(&store);
    }
    return 0;
}
