/* The messages by which frameworks say what kind of thing went wrong. */
#pragma once

#include "diagnosis/messages.h"

enum signature_use {
    /* It is an error wherever it is printed. */
    ANYWHERE,
    /* Healthy programs print these words too, so they only give an exception its kind. */
    IN_EXCEPTION,
    /* The process does not outlive it. */
    FATAL,
    /* It follows other errors, and means something only where there is none. */
    AFTERMATH,
    /* An exception whose next lines may show that the fault is a peer's. */
    VAGUE,
    /* A GPU kernel prints it as it gives up on a peer. */
    TRAP,
    /* Jobs that end well print it too, so it counts only beside another failure. */
    ALSO_AT_EXIT,
};

struct signature {
    const char *phrase;
    Kind kind;
    enum signature_use use;
    const char *needs; /* a second phrase, or NULL */
};

/* The first row of the table whose phrase is in the text, or NULL. */
const struct signature *signature_find(const char *text, size_t size);
