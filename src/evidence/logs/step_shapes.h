/* What one line says of a trainer's progress, whatever came before it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum step_form {
    FORM_STATED,     /* it names the step of the whole run */
    FORM_TQDM,       /* a tqdm bar, which may be counting anything */
    FORM_HEADED_BAR, /* a bar whose epoch is in the last heading */
    FORM_HEADING,    /* it names the epoch that begins */
    FORM_REMARK,     /* it shows that the bar on screen is training, and may give its loss */
};

/* Each number may be NO_NUMBER. `count` is within an epoch or a bar, and `step` within the run. */
struct step_line {
    enum step_form form;
    int64_t step, count, total, epoch, epochs;
    double loss;
    bool has_loss;
    bool is_named_training; /* by a bar's description */
    bool counts_epochs_from_zero;
    const char *rest; /* what follows the part that matched */
};

bool step_line_parse(const char *text, struct step_line *line);
