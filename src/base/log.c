#include "base/log.h"

#include <poll.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define PREFIX "rollcall: "

enum { TIME_BYTES = sizeof "2026-01-02T03:04:05.678Z" - 1, LEVEL_BYTES = sizeof "error" };

static bool hides_info, dates_all;

static void add_time(struct buf *line)
{
    uint64_t now = clock_wall();
    time_t seconds = (time_t)(now / SECOND);
    struct tm parts;
    char text[32];
    strftime(text, sizeof text, "%FT%T", gmtime_r(&seconds, &parts));
    buf_printf(line, "%s.%03uZ", text, (unsigned)(now % SECOND / MILLISECOND));
}

void log_set_quiet(bool is_quiet)
{
    hides_info = is_quiet;
}

void log_date_every_line(void)
{
    dates_all = true;
}

void log_line(const char *level, const char *format, ...)
{
    if (hides_info && text_equal(level, "info"))
        return;
    char message[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    AUTO_BUF struct buf line = {0};
    if (level || dates_all) {
        add_time(&line);
        buf_printf(&line, " %s%s", level ? level : "", level ? " " : "");
    }
    buf_puts(&line, PREFIX);
    buf_add_printable(&line, message);
    buf_putc(&line, '\n');

    /* A reader that has stalled costs us log lines, not the event loop. */
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&output, 1, level ? 0 : 1000) == 1)
        fwrite(line.data, 1, line.size, stderr);
}

void print_error_lines(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            print_error("%s", line);
}

const char *log_find_own_line(const char *at, const char *end)
{
    const char *prefix = memmem(at, (size_t)(end - at), PREFIX, strlen(PREFIX));
    /* It may follow a time and perhaps a level, or else a bar that has not ended its own line. */
    for (const char *space = prefix;
         space && space - at > TIME_BYTES && prefix - space <= LEVEL_BYTES; space--)
        if (space[-1] == ' ' && space[-2] == 'Z' && space[-6] == '.' &&
            !memchr(space, '\n', (size_t)(prefix - space)))
            return space - 1 - TIME_BYTES;
    return prefix;
}
