#include "base/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#define LONGEST_DURATION (365 * (24 * HOUR))

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

uint64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t clock_steady(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

bool duration_parse(const char *text, uint64_t *duration, struct error *err)
{
    static const struct {
        const char *suffix;
        uint64_t length;
    } units[] = {{"", SECOND},  {"ms", MILLISECOND}, {"s", SECOND},
                 {"m", MINUTE}, {"h", HOUR},         {"d", 24 * HOUR}};

    char *end;
    double count = strtod(text, &end);
    bool is_plain_decimal = end > text && end == text + strspn(text, "0123456789.");
    for (size_t i = 0; is_plain_decimal && i < COUNT_OF(units); i++) {
        if (strcmp(end, units[i].suffix) != 0)
            continue;
        double length = count * (double)units[i].length + 0.5;
        if (length > (double)LONGEST_DURATION)
            return fail(err, ERR_MALFORMED, "expected a year at most, got \"%.40s\"", text);
        *duration = (uint64_t)length;
        return true;
    }
    return fail(err, ERR_MALFORMED,
                "expected a duration such as 500ms, 30s, 5m or 1h, got \"%.40s\"", text);
}

void buf_add_duration(struct buf *buf, uint64_t duration)
{
    if (duration && duration < SECOND)
        buf_printf(buf, "%" PRIu64 "ms", duration / MILLISECOND);
    else if (duration < 2 * MINUTE)
        buf_printf(buf, "%gs", (double)(duration - duration % (100 * MILLISECOND)) / 1e9);
    else if (duration < HOUR)
        buf_printf(buf, "%" PRIu64 "m%02" PRIu64 "s", duration / MINUTE, duration / SECOND % 60);
    else
        buf_printf(buf, "%" PRIu64 "h%02" PRIu64 "m", duration / HOUR, duration / MINUTE % 60);
}
