/* One line on stderr per event. Control characters in the message are escaped. */
#pragma once

#include "base/mem.h"

void log_line(const char *level, const char *format, ...) PRINTF_LIKE(2, 3);

#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warn(...) log_line("warn", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)

/* A command's word to the person who ran it: "rollcall: ...", with no time or level. */
#define print_error(...) log_line(NULL, __VA_ARGS__)
