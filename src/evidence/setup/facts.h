/* A Setup, as it is put together. */
#pragma once

#include "base/text.h"
#include "diagnosis/setup.h"

struct draft {
    struct text_list facts, flaws;
    const char *key; /* for digests */
    struct arena *arena;
};

/* facts.c */

void draft_add(struct draft *draft, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);
void draft_add_digest(struct draft *draft, const char *name, enum fact_mark mark, const void *bytes,
                      size_t size);
void draft_add_flaw(struct draft *draft, const char *format, ...) PRINTF_LIKE(2, 3);
Setup *draft_finish(struct draft *draft, const char *program);

/* variables.c */

/* Each is NAME=value, or NAME alone if its value is not known. */
void draft_add_variables(struct draft *draft, const struct text_list *variables);

/* machine.c, whose calls can block */

void draft_add_script(struct draft *draft, const char *path);
void draft_add_machine(struct draft *draft, bool needs_shared_memory);

/* Each address is empty if it is not known. `own` is the one to which our host's name leads. */
void draft_add_network(struct draft *draft, const char *chief, const char *own,
                       const struct text_list *variables);
