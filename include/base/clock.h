/* Clocks and durations. Every time is in nanoseconds. */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

/* Since the Unix epoch: for records. */
uint64_t clock_wall(void);

/* Never steps: for deadlines. */
uint64_t clock_steady(void);

/* "500ms", "30s", "1.5m", "1h" or bare seconds. The error does not name the flag or parameter. */
bool duration_parse(const char *text, uint64_t *duration, struct error *err);

/* For people: "500ms", "1.5s", "2m30s", "3h05m". */
void buf_add_duration(struct buf *buf, uint64_t duration);
