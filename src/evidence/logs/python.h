/* The shapes of the lines that Python prints about an exception. */
#pragma once

#include "prefixes.h"

enum exception_look {
    NO_EXCEPTION,
    /* "Name: text", which is an exception only at the end of a traceback. */
    ANY_NAME,
    /* "SomeError: text". */
    ERROR_NAME,
};

enum exception_look python_exception_look(const char *text);

bool python_is_header(const struct line *line);

/* A frame of a traceback, a rich box or a dump, as "train.py:131 in step" to be freed; or NULL. */
char *python_frame(const char *text);

/* Whether the line is part of the box in which rich draws a traceback. */
bool python_is_boxed(const char *text);
