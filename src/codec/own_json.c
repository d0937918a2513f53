#include "base/json_in.h"
#include "codec/codec.h"

void own_json_write(struct buf *out, const void *message)
{
    codec_to_json(out, message, STYLE_SPARSE);
}

void *own_json_read(const MessageType *type, json_t *json, struct arena *arena, struct error *err)
{
    struct decoder decoder = {.arena = arena, .skips_unknown = true};
    return codec_from_json(&decoder, type, STYLE_RECORD, json, err);
}

void *own_json_parse(const MessageType *type, const char *text, struct arena *arena,
                     struct error *err)
{
    json_auto_t *json = json_in_parse_own(text, strlen(text), err);
    return json ? own_json_read(type, json, arena, err) : NULL;
}
