#include "roster/membership/wire.h"

#include "base/text.h"
#include "codec/codec.h"

void *protocol_read_body(const MessageType *type, const struct http_request *request,
                         struct arena *arena, struct error *err)
{
    if (text_equal(http_header(request, "Content-Type"), TYPE_PROTOBUF))
        return codec_from_bytes(&(struct decoder){.arena = arena}, type, request->body.data,
                                request->body.size, err);
    json_auto_t *body = http_json_body(request, err);
    return body ? own_json_read(type, body, arena, err) : NULL;
}

void *protocol_unpack(const MessageType *type, const struct client_answer *answer,
                      struct arena *arena)
{
    struct error ignored;
    return answer->status == 200 ? codec_from_bytes(&(struct decoder){.arena = arena}, type,
                                                    answer->body, answer->size, &ignored)
                                 : NULL;
}
