/* Any of our messages to and from JSON and untrusted bytes, driven by its descriptor. */
#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "codec/messages.h"

enum json_style {
    STYLE_EXPORT,    /* protobuf's JSON form, as in Ray's export log */
    STYLE_EXPORT_2,  /* STYLE_EXPORT in Ray's schema 2, for a parser that refuses later fields */
    STYLE_RECORD,    /* Ray's own record */
    STYLE_WHOLE,     /* the record, and the fields that only the message has */
    STYLE_DASHBOARD, /* the record, with the dashboard's additions to each worker */
    STYLE_SUMMARY,   /* the record without run settings */
    STYLE_SPARSE,    /* the record without its nulls and empty lists */
    STYLE_PUBLIC,    /* the summary with no status detail */
};

struct decoder {
    struct arena *arena;
    bool skips_unknown; /* as an import does; else an unknown key or enum name is refused */
    size_t skipped;
};

/*
 * Both decoders give a canonical message, whose maps are sorted. An error names the field's path.
 * `style` is STYLE_EXPORT or STYLE_RECORD.
 */
void *codec_from_json(struct decoder *decoder, const MessageType *type, enum json_style style,
                      json_t *json, struct error *err);

/* Always skips unknown fields. */
void *codec_from_bytes(struct decoder *decoder, const MessageType *type, const void *bytes,
                       size_t size, struct error *err);

void codec_to_json(struct buf *out, const ProtobufCMessage *message, enum json_style style);

/*
 * An upper bound on the message's size in any style. Fails if its JSON would have more values than
 * we parse, since it could then be exported and not imported again.
 */
bool codec_charge(const ProtobufCMessage *message, size_t *charged_bytes, struct error *err);

/* Our own messages, as we save them and as the observer sends them. Unknown keys are skipped. */
void own_json_write(struct buf *out, const void *message);
void *own_json_read(const MessageType *type, json_t *json, struct arena *arena, struct error *err);
void *own_json_parse(const MessageType *type, const char *text, struct arena *arena,
                     struct error *err);
