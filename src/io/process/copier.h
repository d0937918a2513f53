/*
 * The process that copies the command's output. It sends a byte on `control` when it is ready. When
 * the other end is shut, it sends a first answer once the rings have all the command's output. It
 * exits when that has been passed on; or if other processes still write, it sends a second answer.
 */
#pragma once

#include "io/process/output_copy.h"

enum { COPIER_LAST_ANSWER = 2 };

_Noreturn void copier_main(const struct output_copy *copy, int control);
