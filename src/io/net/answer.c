#include "answer.h"

#include <stdlib.h>

#include "base/text.h"

static const char *header_of(const char *head, const char *name)
{
    AUTO_FREE char *start = xasprintf("\r\n%s:", name);
    const char *found = strcasestr(head, start);
    return found ? found + strlen(start) + strspn(found + strlen(start), " \t") : NULL;
}

static bool add_chunks(struct buf *body, const char *at, const char *end)
{
    for (const char *line_end; (line_end = memmem(at, (size_t)(end - at), "\r\n", 2));) {
        AUTO_FREE char *line = xstrndup(at, (size_t)(line_end - at));
        size_t size = strtoull(line, NULL, 16), left = (size_t)(end - line_end) - 2;
        if (!size || left < 2 || size > left - 2)
            return !size;
        buf_add(body, line_end + 2, size);
        at = line_end + 2 + size + 2;
    }
    return false;
}

struct parsed_answer answer_parse(const char *bytes, size_t size)
{
    struct parsed_answer answer = {0};
    const char *head_end = size ? memmem(bytes, size, "\r\n\r\n", 4) : NULL;
    if (!head_end)
        return answer;
    AUTO_FREE char *head = xstrndup(bytes, (size_t)(head_end - bytes));
    const char *body = head_end + 4, *end = bytes + size, *space = strchr(head, ' ');
    const char *length = header_of(head, "Content-Length"), *etag = header_of(head, "ETag");
    if (text_after(head, "HTTP/1.") && space)
        answer.status = (int)(strtoul(space, NULL, 10) % 1000);
    if (etag)
        buf_add(&answer.etag, etag, strcspn(etag, "\r"));
    bool is_chunked = header_of(head, "Transfer-Encoding");
    bool has_no_body = answer.status == 204 || answer.status == 304;
    answer.is_framed = is_chunked || length || has_no_body;
    if (is_chunked && !has_no_body) {
        answer.is_whole = add_chunks(&answer.body, body, end);
        return answer;
    }
    answer.is_whole = has_no_body || (length && strtoull(length, NULL, 10) <= (size_t)(end - body));
    if (answer.is_whole || !answer.is_framed)
        buf_add(&answer.body, body, (size_t)(end - body));
    return answer;
}
