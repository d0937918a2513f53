/*
 * The one table of a command's training processes, which is `processes` in its evidence. /proc
 * gives the first rows, and the observers and the log reader then add their facts to them.
 */
#pragma once

#include "diagnosis/messages.h"

/* Takes the place of the row that /proc gave for the same rank, or else is a new row. */
void process_table_add_observed(Evidence *evidence, Process *observed, struct arena *arena);

/*
 * Ties each finding to its row, where it has one. Where others write to the same file, only a
 * finding that names one of our processes is kept.
 */
void process_table_add_findings(Evidence *evidence, Finding **findings, size_t count,
                                bool is_output_shared);

/* It replaces what the output says of that row, but for the traceback as it was printed. */
void process_table_add_exception(Evidence *evidence, Finding *exception, uint32_t pid,
                                 struct arena *arena);

/* Drops the findings that were survived, and of too many, the victims' and then the oldest. */
void process_table_cut_findings(Evidence *evidence);
