#include "facts.h"

#include <stdlib.h>

#include "io/net/proof.h"

enum { DIGEST_DIGITS = 12 };

static void add_fact(struct draft *draft, const char *name, enum fact_mark mark, const char *value)
{
    char *fact = arena_printf(draft->arena, "%s\t%c%s", name, mark, value);
    if (text_is_plain(name) && strlen(fact) <= MAX_FACT_BYTES && draft->facts.count < MAX_FACTS)
        text_list_add(&draft->facts, fact, draft->arena);
}

void draft_add(struct draft *draft, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *value = xvasprintf(format, args);
    va_end(args);
    add_fact(draft, name, FACT_SHOWN, value);
}

void draft_add_digest(struct draft *draft, const char *name, enum fact_mark mark, const void *bytes,
                      size_t size)
{
    struct proof digest = proof_digest(draft->key, bytes, size);
    digest.hex[mark == FACT_UNKNOWN ? 0 : DIGEST_DIGITS] = '\0';
    add_fact(draft, name, mark, digest.hex);
}

void draft_add_flaw(struct draft *draft, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    text_list_add(&draft->flaws, arena_strdup(draft->arena, text), draft->arena);
}

static int compare_facts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

Setup *draft_finish(struct draft *draft, const char *program)
{
    Setup *setup = message_new(OUR_TYPE(setup), draft->arena);
    if (text_is_plain(program))
        setup->program = arena_strdup(draft->arena, basename(program));
    setup->flaws = (char **)draft->flaws.items;
    setup->n_flaws = draft->flaws.count;
    setup->facts = (char **)draft->facts.items;
    if (setup->facts)
        qsort(setup->facts, draft->facts.count, sizeof *setup->facts, compare_facts);
    for (size_t i = 0; setup->facts && i < draft->facts.count; i++) {
        const char *last = setup->n_facts ? setup->facts[setup->n_facts - 1] : "";
        if (strncmp(last, setup->facts[i], strcspn(setup->facts[i], "\t") + 1) != 0)
            setup->facts[setup->n_facts++] = setup->facts[i];
    }
    return setup;
}
