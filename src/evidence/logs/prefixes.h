/* What launchers, log collectors and loggers put before a line, and what that says of its writer.
 */
#pragma once

#include <stdint.h>

#include "scan.h"

/* Which process is meant. Each number may be NO_NUMBER. */
struct process_id {
    int rank, local_rank, task, pid;
};

#define NOBODY ((struct process_id){NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER})

struct line {
    const char *text; /* without its prefixes, and ended by a NUL */
    size_t size;
    /* Tells apart the tasks, pods or actors whose output was merged; 0 if there is no such label.
     */
    uint64_t label;
    struct process_id writer;
    const char *host; /* may be NULL, and is not ended by a NUL */
    size_t host_size;
    const char *margin; /* the unknown logger's that was taken off, or NULL */
    char severity;      /* glog's letter, or 0 */
    bool is_quoted;     /* a launcher repeats it for the writer, which has ended */
};

/* Moves the line's text past its prefixes, and adds what they say to the line. */
void prefixes_strip(struct line *line);

/* Where another rank's write starts in the middle of the line, or NULL. */
const char *prefixes_find_intruder(const struct line *line);

uint64_t label_of_task(int task);
