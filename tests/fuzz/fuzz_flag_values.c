/* Durations and endpoints. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/endpoint.h"
#include "fuzz.h"

static void check_duration(const char *text)
{
    uint64_t duration, again;
    struct error err = {0};
    if (!duration_parse(text, &duration, &err)) {
        require_reason(&err);
        return;
    }
    REQUIRE(duration <= HOUR * 24 * 365 && !text[strspn(text, "0123456789.msh")]);

    /* A year's nanoseconds take two bits more than a double has. */
    AUTO_FREE char *seconds =
        xasprintf("%" PRIu64 ".%09" PRIu64, duration / SECOND, duration % SECOND);
    REQUIRE(duration_parse(seconds, &again, &err) && again + 8 >= duration &&
            again <= duration + 8);

    AUTO_BUF struct buf shown = {0};
    buf_add_duration(&shown, duration);
    REQUIRE(shown.size && shown.size <= strlen("8760h00m"));
}

static void check_endpoint(const char *text)
{
    struct endpoint endpoint, again;
    struct error err = {0};
    if (!endpoint_parse(text, &endpoint, &err)) {
        require_reason(&err);
        return;
    }
    REQUIRE(endpoint.port >= -1 && endpoint.port <= UINT16_MAX);
    REQUIRE(strstr(text, endpoint.host) && !strpbrk(endpoint.host, "[]/@ \r\n"));

    AUTO_BUF struct buf spelled = {0};
    int port = endpoint.port < 0 ? 80 : endpoint.port;
    buf_add_endpoint(&spelled, endpoint.host, port);
    REQUIRE(endpoint_parse(buf_text(&spelled), &again, &err));
    REQUIRE(again.port == port && strcmp(again.host, endpoint.host) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = input_text(data, size);
    check_duration(text);
    check_endpoint(text);
    return 0;
}
