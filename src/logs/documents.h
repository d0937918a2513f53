/* Files that hold diagnoses already: a report, or a snapshot as protobuf or JSON. */
#pragma once

#include "base/buf.h"
#include "diagnosis/messages.h"

struct diagnoses {
    Diagnosis **items;
    size_t count;
};

/* Judged by the start of the file, since a log may be too large to hold. */
bool document_starts(const char *bytes, size_t size);

bool document_read(struct buf *file, struct arena *arena, struct diagnoses *diagnoses,
                   struct error *err);
