/* Files that are built into the binary. */
#include "internal.h"

/* Defines NAME[] and NAME_end[] around the file's bytes. The Makefile lists these files too. */
#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n" #name                       \
            "_end:\n.popsection");                                                                 \
    extern const char name[] __attribute__((visibility("hidden"))),                                \
        name##_end[] __attribute__((visibility("hidden")))

EMBED(openapi, "api/openapi.json");

bool get_openapi(struct http_request *request, UNUSED struct error *err)
{
    return http_reply_static(request, TYPE_JSON, openapi, (size_t)(openapi_end - openapi));
}
