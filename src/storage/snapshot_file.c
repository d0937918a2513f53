#include "storage/snapshot_file.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/destination.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "codec/wire.h"
#include "runs/render.h"

enum { LARGEST_SNAPSHOT = 1025 * MIB };

static bool holds_run(const char *path, const char *id)
{
    AUTO_BUF struct buf file = {0};
    struct error ignored;
    if (!file_read(path, LARGEST_SNAPSHOT, &file, &ignored))
        return false;
    const uint8_t *bytes = (const uint8_t *)buf_text(&file);
    struct wire_reader reader = {bytes, bytes + file.size};
    for (struct wire_field field; reader.at < reader.end && wire_read(&reader, &field, &ignored);) {
        if (field.number != PART_FIELD_OFFSET + PART_RUN || field.type != WIRE_BYTES)
            continue;
        AUTO_ARENA struct arena arena = {0};
        const RunRecord *run = codec_from_bytes(&(struct decoder){.arena = &arena}, RUN_TYPE,
                                                field.bytes, field.size, &ignored);
        if (run && strcmp(run->id, id) == 0)
            return true;
    }
    return false;
}

bool snapshot_file_write(const char *path, const struct store *store, const char *chiefs_run,
                         struct error *err)
{
    AUTO_BUF struct buf snapshot = {0};
    render_snapshot_proto(&snapshot, store, clock_wall());
    /* The chief may be writing at this very moment, so an empty snapshot replaces no file. */
    if (chiefs_run && !store->by_id.count)
        return destination_create(path, snapshot.data, snapshot.size, 0600, err);
    if (chiefs_run && !destination_is_stream(path) && holds_run(path, chiefs_run)) {
        log_warn("--snapshot-on-exit: %s is the chief's, so our own runs are not written", path);
        return true;
    }
    return destination_replace(path, snapshot.data, snapshot.size, 0600, err);
}
