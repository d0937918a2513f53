/* The lines that trainers print. To read another's, add a row to `shapes`. */
#include "step_shapes.h"

#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "scan.h"

enum { MOST_LOSS_KEYS = 6, MOST_DIGITS = 12 };

/*
 * A pattern starts where a word does, or with ^ where the line does. A space stands for any number
 * of them, and * for everything up to the next piece of plain text. <step>, <count>, <total>,
 * <epoch>, <epochs> and <loss> take a number.
 */
struct shape {
    const char *mark; /* a line without this is not looked at further */
    const char *pattern;
    enum step_form form;
    const char *loss_keys[MOST_LOSS_KEYS]; /* for a loss that is not always there */
    bool counts_epochs_from_zero;
};

#define BAR "*%|*| <count>/<total> ["
#define BAR_LOSS                                                                                   \
    {                                                                                              \
        "loss=", "train_loss=", "train_loss_step=", "train/loss=", "step_loss=", "loss:"           \
    }
#define FROM_ZERO .counts_epochs_from_zero = true

/* The first row that matches decides. */
static const struct shape shapes[] = {
    /* Lightning */
    {"v_num=", "Epoch <epoch>:" BAR, FORM_TQDM, .loss_keys = BAR_LOSS, FROM_ZERO},
    /* tqdm, with an epoch of so many, with an epoch, and with neither */
    {"%|", "Epoch <epoch>/<epochs>" BAR, FORM_TQDM, .loss_keys = BAR_LOSS},
    {"%|", "Epoch <epoch>" BAR, FORM_TQDM, .loss_keys = BAR_LOSS},
    {"%|", "^" BAR, FORM_TQDM, .loss_keys = BAR_LOSS},
    /* Transformers, and its summary */
    {"{'loss'", "{'loss': <loss>", .form = FORM_REMARK},
    {"{'train_runtime'", "{'train_runtime':", .form = FORM_REMARK},
    /* Megatron-LM */
    {"consumed samples", "iteration <step>/ <total> | consumed samples:", FORM_STATED,
     .loss_keys = {"lm loss:"}},
    /* NeMo 2 */
    {"global_step:", "Training epoch <epoch>, iteration <count>/<total> *global_step: <step>",
     FORM_STATED, .loss_keys = {"reduced_train_loss:"}},
    /* MaxText */
    {"completed step:", "completed step: <step>, seconds:", FORM_STATED, .loss_keys = {"loss:"}},
    /* torchtitan */
    {"step:", "step: <step> loss: <loss>", .form = FORM_STATED},
    /* nanoGPT */
    {": loss", "iter <step>: loss <loss>", .form = FORM_STATED},
    /* Keras 3, and its heading */
    {"s/step", "^ <count>/<total> *s/step *- loss: <loss>", .form = FORM_HEADED_BAR},
    {"Epoch ", "^Epoch <epoch>/<epochs>", .form = FORM_HEADING},
};

/* Each list holds the starts of words. One that ends with a space is a whole word. */
static const char *const other_work[] = {
    "val ",     "valid",   "eval",    "test ",   "testing", "sanity", "predict", "infer",
    "download", "upload",  "loading", "fetch",   "map ",    "filter", "generat", "tokeniz",
    "sampling", "extract", "saving",  "writing", "caching", "prepar", "preproc", "process",
    "dev ",     "comput",  "calibr",  "warm",    "skip",    "split ", NULL};
static const char *const training[] = {"train", "step", "iter", "finetun", "pretrain", NULL};
static const char *const whole_epochs[] = {"epoch", NULL};
static const char *const step_rates[] = {"it/s",   "s/it",    "batch/s",   "s/batch", "step/s",
                                         "s/step", "steps/s", "batches/s", "iter/s",  NULL};

static bool is_letter(char c)
{
    return is_lower(c) || is_upper(c);
}

static bool is_in_word(char c)
{
    return is_letter(c) || is_digit(c) || c == '_' || c == '/';
}

static bool starts_word(const char *text, const char *at)
{
    return at == text || !is_in_word(at[-1]);
}

static bool is_one_of(const char *at, const char *const *words)
{
    for (; *words; words++) {
        if ((*at | ' ') != **words)
            continue;
        size_t size = strcspn(*words, " ");
        if (strncasecmp(at, *words, size) == 0 && !((*words)[size] && is_in_word(at[size])))
            return true;
    }
    return false;
}

static bool has_one_of(const char *text, const char *end, const char *const *words)
{
    for (const char *at = text; at < end; at++)
        if (is_letter(*at) && starts_word(text, at) && is_one_of(at, words))
            return true;
    return false;
}

/* Only the word just before counts, since a logger or a host may be called anything. */
static bool follows_other_work(const char *text, const char *at)
{
    while (at > text && strchr(" :])|", at[-1]))
        at--;
    while (at > text && is_letter(at[-1]))
        at--;
    return is_one_of(at, other_work);
}

static bool is_thousands_separator(const char *at)
{
    return *at == ',' && is_digit(at[1]) && is_digit(at[2]) && is_digit(at[3]) && !is_digit(at[4]);
}

static const char *take_count(const char *at, int64_t *count)
{
    if (!is_digit(*at))
        return NULL;
    *count = 0;
    for (int digits = 0; is_digit(*at); at += 1 + is_thousands_separator(at + 1)) {
        if (++digits > MOST_DIGITS)
            return NULL;
        *count = *count * 10 + (*at - '0');
    }
    return at;
}

static const char *take_loss(const char *at, struct step_line *line)
{
    char *end;
    at = skip_spaces(at);
    at += *at == '\'';
    double loss = strtod(at, &end);
    if (end == at || is_letter(*end) || is_thousands_separator(end))
        return NULL;
    line->loss = loss;
    line->has_loss = true;
    return end;
}

static const char *take_field(const char *name, const char *at, struct step_line *line)
{
    if (skip_word(name, "<loss>"))
        return take_loss(at, line);
    return take_count(at, skip_word(name, "<step>")    ? &line->step
                          : skip_word(name, "<count>") ? &line->count
                          : skip_word(name, "<total>") ? &line->total
                          : skip_word(name, "<epoch>") ? &line->epoch
                                                       : &line->epochs);
}

/* It never backtracks, so a long line costs no more than one pass. */
static const char *match(const char *pattern, const char *at, struct step_line *line)
{
    for (; at && *pattern; pattern++) {
        if (*pattern == ' ') {
            at = skip_spaces(at);
        } else if (*pattern == '*') {
            at = memmem(at, strlen(at), pattern + 1, strcspn(pattern + 1, " *<"));
        } else if (*pattern == '<') {
            at = take_field(pattern, at, line);
            pattern += strcspn(pattern, ">");
        } else {
            at = *at == *pattern || (is_upper(*pattern) && *at == (*pattern | ' ')) ? at + 1 : NULL;
        }
    }
    return at;
}

static bool match_at(const struct shape *shape, const char *at, struct step_line *line)
{
    *line = (struct step_line){.form = shape->form,
                               .step = NO_NUMBER,
                               .count = NO_NUMBER,
                               .total = NO_NUMBER,
                               .epoch = NO_NUMBER,
                               .epochs = NO_NUMBER,
                               .counts_epochs_from_zero = shape->counts_epochs_from_zero};
    line->rest = match(shape->pattern + (*shape->pattern == '^'), at, line);
    return line->rest;
}

static bool find(const struct shape *shape, const char *text, struct step_line *line)
{
    if (*shape->pattern == '^')
        return match_at(shape, text, line);
    for (const char *at = text; *at; at++)
        if ((*at | ' ') == (*shape->pattern | ' ') && starts_word(text, at) &&
            match_at(shape, at, line))
            return !follows_other_work(text, at);
    return false;
}

static void find_loss(const struct shape *shape, const char *text, struct step_line *line)
{
    for (size_t i = 0; i < MOST_LOSS_KEYS && shape->loss_keys[i] && !line->has_loss; i++) {
        const char *key = shape->loss_keys[i];
        for (const char *at = text; !line->has_loss && (at = strstr(at, key)); at++)
            if (starts_word(text, at) && !follows_other_work(text, at))
                take_loss(at + strlen(key), line);
    }
}

/* Other work has too many names to list, so a bar that has a description must look like training.
 */
static bool may_count_steps(const char *text, struct step_line *line)
{
    const char *end = strstr(text, "%|");
    if (!end || !strchr(line->rest, ']') || !contains_any(line->rest, step_rates) ||
        has_one_of(text, end, other_work))
        return false;
    if (line->epoch != NO_NUMBER)
        return true;
    if (has_one_of(text, end, whole_epochs))
        return false;
    line->is_named_training = has_one_of(text, end, training);
    return line->is_named_training || line->has_loss || text + strspn(text, " 0123456789") == end;
}

bool step_line_parse(const char *text, struct step_line *line)
{
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        if (!strstr(text, shape->mark) || !find(shape, text, line))
            continue;
        find_loss(shape, text, line);
        if (line->form == FORM_HEADING)
            return !*line->rest;
        return (line->form == FORM_STATED || line->count <= line->total) &&
               (line->form != FORM_TQDM || may_count_steps(text, line));
    }
    return false;
}
