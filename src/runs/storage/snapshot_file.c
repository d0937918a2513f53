#include "runs/storage/snapshot_file.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/destination.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "runs/render.h"
#include "runs/snapshot.h"

struct search {
    const char *id;
    bool is_found;
};

static bool look_at_run(void *context, UNUSED enum part_kind kind, void *run,
                        UNUSED struct error *err)
{
    struct search *search = context;
    search->is_found |= strcmp(part_run_id_of(run), search->id) == 0;
    return true;
}

static bool holds_run(const char *path, const char *id)
{
    AUTO_BUF struct buf file = {0};
    struct error ignored;
    struct search search = {id, false};
    struct snapshot_walk walk = {.kinds = 1 << PART_RUN, .visit = look_at_run, .context = &search};
    if (file_read(path, LARGEST_SNAPSHOT, &file, &ignored))
        snapshot_walk(&walk, buf_text(&file), file.size, &ignored);
    return search.is_found;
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
