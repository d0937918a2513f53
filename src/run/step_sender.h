/* Passes on the progress that the command prints, at most once a second. */
#pragma once

#include "evidence/logs/reader.h"
#include "run/attachment.h"

struct step_sender;

/* Makes `reader` follow steps. Both it and the attachment must outlive the sender's use. */
struct step_sender *step_sender_new(struct event_base *loop, struct log_reader *reader,
                                    struct attachment *attachment);
void step_sender_free(struct step_sender *sender);

/* The reader has been fed. */
void step_sender_note_output(struct step_sender *sender);

/* Sends what is new at once, and nothing after that. */
void step_sender_finish(struct step_sender *sender);

/* The output may be another program's, so no more is sent. */
void step_sender_stop(struct step_sender *sender);
