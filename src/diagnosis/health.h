/* The verdict on a job in which nothing has failed. */
#pragma once

#include "base/buf.h"
#include "subjects.h"

void describe_health(const struct inquiry *inquiry, struct subjects subjects, Diagnosis *diagnosis,
                     struct buf *summary);
