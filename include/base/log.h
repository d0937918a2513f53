/* One line on stderr per event. Control characters in the message are escaped. */
#pragma once

#include <stdbool.h>

#include "base/mem.h"

void log_line(const char *level, const char *format, ...) PRINTF_LIKE(2, 3);

/* While it is quiet, log_info() prints nothing. */
void log_set_quiet(bool is_quiet);

/* For a log that is read later: print_error() then begins with the time too. */
void log_date_every_line(void);

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warn(...) log_line("warn", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)

/* A command's word to the person who ran it: "rollcall: ...", with no time or level. */
#define print_error(...) log_line(NULL, __VA_ARGS__)

/* Calls print_error() for each line of the text that is not empty. */
void print_error_lines(const char *text);

/* Where the first line that we have printed starts in that output, or NULL. */
const char *log_find_own_line(const char *at, const char *end);
