/*
 * A fact of a member's set-up is one text: a name, a tab, a mark, and a value. A Setup has its
 * facts in the order of strcmp(), which is that of their names.
 */
#pragma once

#include <string.h>

#include "diagnosis/messages.h"

/* A variable's name follows this, so that variables come last. */
#define VARIABLE_PREFIX "~"

enum fact_mark {
    FACT_SHOWN = '=',
    FACT_DIGEST = '#',
    FACT_DIGEST_OF_ID = '*', /* the value looks like one that each machine has of its own */
    FACT_UNKNOWN = '?',
};

enum { MAX_FACTS = 1024, MAX_FACT_BYTES = 300 };

/* The mark, and then the value. NULL if the text is no fact. */
static inline char *fact_value(const char *fact)
{
    char *tab = strchr(fact, '\t');
    return tab && tab[1] ? tab + 1 : NULL;
}
