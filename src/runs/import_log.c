#include "base/clock.h"
#include "base/json_in.h"
#include "base/json_split.h"
#include "base/limits.h"
#include "base/text.h"
#include "runs/history.h"
#include "runs/import.h"
#include "runs/lease.h"

/* Schema 3 had one set of execution options. Schema 4 calls that set the default. */
static void upgrade_schema_3(json_t *run)
{
    json_t *data_config = json_object_get(json_object_get(run, "run_settings"), "data_config");
    json_t *options = json_object_get(data_config, "execution_options");
    if (!json_is_object(options) || json_in_get(data_config, "data_execution_options"))
        return;
    json_object_set_new(data_config, "data_execution_options",
                        json_pack("{s:O}", "default", options));
    json_object_del(data_config, "execution_options");
}

static bool import_event(struct import *import, json_t *event, struct error *err)
{
    const json_t *source = json_object_get(event, "source_type");
    bool is_run = text_equal(json_in_text(source), "EXPORT_TRAIN_RUN");
    if (!is_run && !text_equal(json_in_text(source), "EXPORT_TRAIN_RUN_ATTEMPT"))
        return json_in_mismatch("source_type", "EXPORT_TRAIN_RUN or EXPORT_TRAIN_RUN_ATTEMPT",
                                source, err);
    json_t *data = json_object_get(event, "event_data");
    if (!json_is_object(data))
        return json_in_mismatch("event_data", "an object", data, err);
    upgrade_schema_3(data);

    AUTO_ARENA struct arena arena = {0};
    struct decoder decoder = {.arena = &arena, .skips_unknown = true};
    void *record =
        codec_from_json(&decoder, is_run ? RUN_TYPE : ATTEMPT_TYPE, STYLE_EXPORT, data, err);
    if (!record)
        return fail_within(err, "event_data.");

    uint64_t seconds;
    bool is_dated = json_in_uint(json_object_get(event, "timestamp"), UINT32_MAX, &seconds);
    const char *event_id = json_in_text(json_object_get(event, "event_id"));
    if (event_id && strlen(event_id) > MAX_ID_BYTES)
        return fail(err, ERR_MALFORMED, "event_id: expected %d bytes at most", MAX_ID_BYTES);
    if (!history_put_record(import->store, record, is_dated ? seconds * SECOND : import->now,
                            event_id, err))
        return false;

    import_note_run(import, part_run_id_of(record));
    import->skipped_fields += decoder.skipped;
    ++*(is_run ? &import->runs : &import->attempts);
    return !import->is_followed || lease_set_followed(import->store, part_run_id_of(record), err);
}

bool import_log_line(struct import *import, const char *line, size_t size, struct error *err)
{
    text_skip_bom(&line, &size);
    struct json_span text = {line, line + size};
    json_span_trim(&text);
    if (text.at == text.end)
        return true;
    json_auto_t *event = json_in_parse_export(line, size, err);
    return event && import_event(import, event, err);
}
