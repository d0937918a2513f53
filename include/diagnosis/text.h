/* A diagnosis as text for a terminal, a log or a ticket. Control characters are escaped. */
#pragma once

#include "base/buf.h"
#include "diagnosis/messages.h"

/* The summary; the cause's evidence, stack and output; and a line for each other group. */
void diagnosis_to_text(struct buf *out, const Diagnosis *diagnosis);

/* One line, without its newline. Nothing if there is no advice. */
void diagnosis_advice_to_text(struct buf *out, const Diagnosis *diagnosis);

/* The notes that the summary does not have, and then the advice. */
void diagnosis_notes_to_text(struct buf *out, const Diagnosis *diagnosis);
