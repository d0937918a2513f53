#include "runs/origin.h"

#include <stdlib.h>

#include "base/limits.h"
#include "base/text.h"

static bool check_name(const char *field, const char *text, struct error *err)
{
    return (strlen(text) <= MAX_ID_BYTES && text_is_plain(text)) ||
           fail(err, ERR_MALFORMED, "%s: expected %d bytes at most, on one line", field,
                MAX_ID_BYTES);
}

bool origin_check(const Origin *origin, struct error *err)
{
    if (origin->n_labels > MAX_LABELS)
        return fail(err, ERR_MALFORMED, "labels: a run may have %d at most", MAX_LABELS);
    for (size_t i = 0; i < origin->n_labels; i++) {
        const Label *label = origin->labels[i];
        if (!*label->key || strchr(label->key, '='))
            return fail(err, ERR_MALFORMED, "labels: expected a key, with no = in it");
        if (!check_name("labels", label->key, err) || !check_name("labels", label->value, err))
            return false;
    }
    return !HAS(origin, namespace_name) || check_name("namespace", origin->namespace_name, err);
}

/* A map is kept in the order of its keys. */
static void set_label(Origin *origin, Label *label, struct arena *arena)
{
    Label **labels = arena_array(arena, origin->n_labels + 1, sizeof *labels);
    size_t count = 0, i = 0;
    while (i < origin->n_labels && strcmp(origin->labels[i]->key, label->key) < 0)
        labels[count++] = origin->labels[i++];
    labels[count++] = label;
    for (; i < origin->n_labels; i++)
        if (strcmp(origin->labels[i]->key, label->key) != 0)
            labels[count++] = origin->labels[i];
    origin->labels = labels;
    origin->n_labels = count;
}

bool origin_add_labels(Origin *origin, const char *text, struct arena *arena, struct error *err)
{
    for (char *rest = arena_strdup(arena, text), *value; (value = strsep(&rest, ","));) {
        char *key = text_trim(strsep(&value, "="));
        if (!value && !*key && !rest && *text)
            break;
        if (!value || !*key)
            return fail(err, ERR_MALFORMED, "expected KEY=VALUE, got \"%.100s\"", text);
        Label *label = message_new(OUR_TYPE(origin__labels_entry), arena);
        label->key = key;
        label->value = text_trim(value);
        set_label(origin, label, arena);
        if (!origin_check(origin, err))
            return false;
    }
    return true;
}

static bool is_controllers_label(const char *key)
{
    static const char *const marks[] = {"batch.kubernetes.io/",
                                        "apps.kubernetes.io/",
                                        "statefulset.",
                                        "sigs.k8s.io/",
                                        "kubeflow.org/",
                                        "volcano.sh/",
                                        "ray.io/",
                                        "rollcall",
                                        "controller-",
                                        "-hash",
                                        "job-name"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(key, marks[i]))
            return true;
    return false;
}

void origin_add_pod_labels(Origin *origin, const json_t *labels, struct arena *arena)
{
    const char *key;
    const json_t *value;
    json_object_foreach ((json_t *)labels, key, value) {
        Origin with = *origin;
        Label *label = message_new(OUR_TYPE(origin__labels_entry), arena);
        label->key = arena_strdup(arena, key);
        label->value = arena_strdup(arena, json_string_value(value));
        set_label(&with, label, arena);
        struct error ignored;
        if (!is_controllers_label(key) && with.n_labels > origin->n_labels &&
            origin_check(&with, &ignored))
            *origin = with;
    }
}

bool run_is_of_team(const struct run *run, const char *team)
{
    return !team ||
           (run_part(run, PART_ORIGIN) && text_equal(run_part(run, PART_ORIGIN)->text, team));
}

Origin origin_for(const Origin *labelled, const char *run_id, const char *namespace)
{
    Origin origin = *labelled;
    origin.run_id = (char *)run_id;
    SET_TEXT(&origin, namespace_name, namespace);
    return origin;
}

bool run_is_pushed(const struct run *run)
{
    return run_part(run, PART_ORIGIN) && run_part(run, PART_ORIGIN)->is_pushed;
}

bool origin_note_silence(struct store *store, const struct run *run, uint64_t now,
                         struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    Origin *origin = part_unpack(run_part(run, PART_ORIGIN), &arena);
    /* Any whole push is later than the silence, whatever the job's clock says. */
    SET(origin->collected, presumed_ended_ns, 0);
    origin->collected->outcome = OUTCOME(SILENT);
    origin->collected->outcome_ns = now;
    return store_put(store, origin, err);
}
