#include "io/net/url.h"

#include "base/text.h"

enum { HTTP_PORT = 80, HTTPS_PORT = 443 };

bool url_parse(const char *text, struct url *url, struct error *err)
{
    url->is_https = text_after(text, "https://");
    const char *rest = text_after(text, url->is_https ? "https://" : "http://");
    if (!rest && !strstr(text, "://"))
        rest = text;
    AUTO_FREE char *authority = rest ? xstrndup(rest, strcspn(rest, "/")) : NULL;
    if (!authority || !endpoint_parse(authority, &url->at, err) || !*url->at.host ||
        strchr(rest, ' ') || !text_is_plain(rest))
        return fail(err, ERR_MALFORMED, "expected http[s]://HOST[:PORT][/PATH]");
    if (url->at.port < 0)
        url->at.port = rest == text ? DEFAULT_PORT : url->is_https ? HTTPS_PORT : HTTP_PORT;
    url->path = rest + strlen(authority);
    return true;
}
