#include "push_body.h"

#include "base/limits.h"
#include "codec/wire.h"
#include "runs/render.h"

/* Room for a part's tag and length. */
enum { FRAMING_BYTES = 8 };

static void add_message(struct buf *out, uint32_t field, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    wire_add_tag(out, field, WIRE_BYTES);
    wire_add_varint(out, size);
    protobuf_c_message_pack(message, (uint8_t *)buf_extend(out, size));
}

void push_body_of_head(struct buf *out, const struct push_contents *contents)
{
    wire_add_tag(out, FORMAT_VERSION_FIELD, WIRE_VARINT);
    wire_add_varint(out, SNAPSHOT_FORMAT_VERSION);
    wire_add_tag(out, TAKEN_AT_FIELD, WIRE_VARINT);
    wire_add_varint(out, contents->now);
    add_message(out, PUSH_FIELD, &contents->push.base);
    if (contents->origin)
        add_message(out, PART_FIELD_OFFSET + PART_ORIGIN, &contents->origin->base);
}

void push_body_of_hello(struct buf *out, uint64_t now)
{
    push_body_of_head(out, &(struct push_contents){ROLLCALL__V1__PUSH__INIT, NULL, now});
}

/* The newest have the first claim to the room, but they are sent in their order. */
static bool add_list(struct buf *out, const struct part_list *list, uint64_t since)
{
    AUTO_FREE bool *is_chosen = xcalloc(list->count + 1, sizeof *is_chosen);
    size_t size = out->size;
    bool has_all = true;
    for (size_t i = list->count; i-- > 0;) {
        const struct part *part = list->items[i];
        if (part->revision <= since)
            continue;
        is_chosen[i] = size + part->size + FRAMING_BYTES <= MAX_PUSH_BYTES;
        size += is_chosen[i] ? part->size + FRAMING_BYTES : 0;
        has_all &= is_chosen[i];
    }
    for (size_t i = 0; i < list->count; i++)
        if (is_chosen[i])
            part_add_as_field(out, list->items[i]->kind, list->items[i]->bytes,
                              list->items[i]->size);
    return has_all;
}

bool push_body_of_run(struct buf *out, const struct push_contents *contents, const struct run *run,
                      uint64_t since, uint64_t series_since)
{
    static const enum part_kind by_worth[] = {PART_RUN,     PART_PROGRESS, PART_DIAGNOSIS,
                                              PART_ATTEMPT, PART_HISTORY,  PART_SERIES};
    push_body_of_head(out, contents);
    bool has_all = true;
    for (size_t i = 0; i < COUNT_OF(by_worth); i++)
        has_all &= add_list(out, &run->parts[by_worth[i]],
                            by_worth[i] == PART_SERIES ? series_since : since);
    return has_all;
}

void push_body_of_verdict(struct buf *out, const struct push_contents *contents, const char *job,
                          const Diagnosis *verdict)
{
    AUTO_ARENA struct arena arena = {0};
    RunRecord *record = message_new(RUN_TYPE, &arena);
    record->name = (char *)job;
    push_body_of_head(out, contents);
    add_message(out, PART_FIELD_OFFSET + PART_RUN, &record->base);
    add_message(out, PART_FIELD_OFFSET + PART_DIAGNOSIS, &verdict->base);
}

/* Of two values of one field, the last counts. */
void push_body_set_time(struct buf *body, uint64_t now)
{
    wire_add_tag(body, TAKEN_AT_FIELD, WIRE_VARINT);
    wire_add_varint(body, now);
}
