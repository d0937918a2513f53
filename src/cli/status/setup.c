#include "cli/status/setup.h"

#include "base/text.h"
#include "diagnosis/setup.h"
#include "views.h"

static const char *result_of(const struct comparison *comparison, const char *name)
{
    return !comparison ? NULL : comparison_differs_in(comparison, name) ? "differs" : "alike";
}

static bool has_note(const Diagnosis *diagnosis, Rollcall__V1__Note__Kind kind)
{
    for (size_t i = 0; diagnosis && i < diagnosis->n_notes; i++)
        if (diagnosis->notes[i]->kind == kind)
            return true;
    return false;
}

void status_write_setup(struct buf *out, const Setup *own, const struct comparison *comparison,
                        const Diagnosis *diagnosis)
{
    AUTO_TABLE struct table table = table_with_headings("CHECK HERE ACROSS-NODES");
    size_t variables = 0;
    for (size_t i = 0; i < own->n_facts; i++) {
        AUTO_FREE char *name = xstrndup(own->facts[i], strcspn(own->facts[i], "\t"));
        if (text_after(name, VARIABLE_PREFIX)) {
            variables++;
            continue;
        }
        table_add(&table, name);
        table_add(&table, fact_value(own->facts[i]) + 1);
        table_add(&table, result_of(comparison, name));
    }
    table_add(&table, "variables");
    table_addf(&table, "%zu", variables);
    table_add(&table, result_of(comparison, VARIABLE_PREFIX));
    table_add(&table, "links");
    table_add(&table, NULL);
    table_add(&table, !comparison                          ? NULL
                      : has_note(diagnosis, NOTE(NETWORK)) ? "failed"
                                                           : "none failed");
    table_write_section(out, &table);
    for (size_t i = 0; diagnosis && i < diagnosis->n_notes; i++) {
        buf_add_printable(out, diagnosis->notes[i]->text);
        buf_putc(out, '\n');
    }
    if (comparison && diagnosis && !diagnosis->n_notes)
        buf_puts(out, "Nothing was found.\n");
}
