/*
 * The observer's only uses of descriptors. The program may close any of them at any time, and then
 * get the same number for a file of its own. So each is checked to be ours before it is used, and
 * Python's global lock is held from the check to the use. It is let go only to wait.
 *
 * Both functions return bytes, which are empty if anything went wrong.
 */
#pragma once

#include "python_api.h"

/* Sends one message to the abstract socket `name`, if it is our user's, and returns the answer. */
PyObject *descriptors_exchange(const char *name, const char *request, int timeout_ms);

/* The first megabyte of a plain file. */
PyObject *descriptors_read_file(const char *path);
