#include "runs/import.h"

#include "base/text.h"
#include "runs/history.h"
#include "runs/lease.h"
#include "runs/snapshot.h"

void import_note_run(struct import *import, const char *id)
{
    buf_add(&import->run_ids, id, strlen(id) + 1);
}

void import_reset_leases(const struct import *import)
{
    const struct buf *ids = &import->run_ids;
    for (size_t at = 0; at < ids->size; at += strlen(ids->data + at) + 1) {
        struct run *run = store_find(import->store, ids->data + at);
        if (run)
            lease_reset(run);
    }
}

void import_free(struct import *import)
{
    buf_free(&import->run_ids);
}

static bool merge(void *context, enum part_kind kind, void *message, struct error *err)
{
    struct import *import = context;
    if (!(kind == PART_HISTORY ? history_merge(import->store, message, err)
                               : store_put(import->store, message, err) != NULL))
        return false;
    import_note_run(import, part_run_id_of(message));
    import->runs += kind == PART_RUN;
    import->attempts += kind == PART_ATTEMPT;
    return true;
}

static bool import_log(struct import *import, const char *at, const char *end, struct error *err)
{
    for (size_t number = 1; at < end; number++) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *line_end = newline ? newline : end;
        if (!import_log_line(import, at, (size_t)(line_end - at), err))
            return fail_within(err, "line %zu: ", number);
        at = line_end + !!newline;
    }
    return true;
}

bool import_any(struct import *import, const char *bytes, size_t size, struct error *err)
{
    if (!size)
        return fail(err, ERR_MALFORMED, "the body is empty; expected a snapshot or an export log");
    struct file_kind kind = file_kind_of(bytes, size);
    if (kind.type == FILE_ENCODED)
        return fail(err, ERR_MALFORMED, "the body is %s; pass it through %s first", kind.encoding,
                    kind.decoder);
    if (kind.type == FILE_TEXT || (kind.type == FILE_JSON && !snapshot_is_json(bytes, size))) {
        text_skip_bom(&bytes, &size);
        return import_log(import, bytes, bytes + size, err);
    }
    struct snapshot_walk walk = {.kinds = ~0U, .visit = merge, .context = import};
    bool is_read = snapshot_walk(&walk, bytes, size, err);
    import->skipped_fields += walk.skipped_fields;
    return is_read;
}
