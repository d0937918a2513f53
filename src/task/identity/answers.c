#include "task/identity/answers.h"

#include "base/json_out.h"
#include "base/text.h"
#include "io/http/request.h"
#include "task/launch_env.h"

static bool fail_as_no_field(const char *path, json_t *parent, struct error *err)
{
    AUTO_BUF struct buf names = {0};
    const char *key;
    json_t *value;
    json_object_foreach (parent, key, value)
        buf_printf(&names, "%s%s", names.size ? ", " : "; expected one of ", key);
    return fail(err, ERR_NOT_FOUND, "%.200s: no such field%s", path, buf_text(&names));
}

json_t *answer_select_field(json_t *value, const struct target *target, struct buf *path,
                            struct error *err)
{
    for (size_t i = FIRST_FIELD_SEGMENT; i < target->segment_count && !json_is_null(value); i++) {
        const char *segment = target->segments[i];
        buf_printf(path, "%s%s", path->size ? "/" : "", segment);
        uint64_t index;
        json_t *inner = json_is_array(value) && text_to_uint(segment, SIZE_MAX, &index)
                            ? json_array_get(value, (size_t)index)
                            : json_object_get(value, segment);
        if (!inner) {
            fail_as_no_field(buf_text(path), value, err);
            return NULL;
        }
        value = inner;
    }
    return value;
}

static void add_line(struct buf *out, const json_t *value)
{
    if (json_is_string(value))
        buf_puts(out, json_string_value(value));
    else
        json_out_value(out, value);
    buf_putc(out, '\n');
}

const char *answer_write_value(struct buf *out, const json_t *value)
{
    if (!json_is_array(value))
        add_line(out, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        add_line(out, json_array_get(value, i));
    return json_is_object(value) ? TYPE_JSON : TYPE_TEXT;
}

const char *identity_answer_task(const struct identity *identity, const struct target *target,
                                 struct buf *out, struct error *err)
{
    const struct task *task = identity_task(identity, err);
    if (!task)
        return NULL;
    json_auto_t *document = task_to_json(task);
    AUTO_BUF struct buf path = {0};
    const json_t *value = answer_select_field(document, target, &path, err);
    if (json_is_null(value))
        task_fail_unknown(task, buf_text(&path), err);
    return value && !json_is_null(value) ? answer_write_value(out, value) : NULL;
}

const char *identity_answer_env(const struct identity *identity, const char *framework,
                                const char *format, struct buf *out, struct error *err)
{
    const struct task *task = identity_task(identity, err);
    json_auto_t *variables = task ? launch_env(task, framework, err) : NULL;
    if (!variables || !launch_env_render(variables, format ? format : "sh", out, err))
        return NULL;
    return text_equal(format, "json") ? TYPE_JSON : TYPE_TEXT;
}

static void override(const char **input, const struct target *target, const char *name)
{
    if (target_query(target, name))
        *input = target_query(target, name);
}

/* The query, then the flags, then what the pod itself says. */
static struct address_inputs gather_inputs(const struct identity *identity,
                                           const struct target *target, struct arena *arena)
{
    struct address_inputs inputs = identity_address_inputs(identity, arena);
    if (!target)
        return inputs;

    override(&inputs.run_id, target, "run_id");
    override(&inputs.run_uuid, target, "run_uuid");
    override(&inputs.namespace, target, "namespace");
    override(&inputs.cells, target, "cells");
    override(&inputs.cell_index_digits, target, "cell_index_digits");
    if (target_query(target, "trainer")) {
        const char **trainers = arena_array(arena, target->query_count, sizeof *trainers);
        inputs.trainers = trainers;
        inputs.trainer_count = 0;
        for (size_t i = 0; i < target->query_count; i++)
            if (strcmp(target->query[i].name, "trainer") == 0)
                trainers[inputs.trainer_count++] = target->query[i].value;
    }
    return inputs;
}

json_t *identity_address_book(const struct identity *identity, const struct target *target,
                              struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct address_inputs inputs = gather_inputs(identity, target, &arena);
    return address_book(&inputs, err);
}

static const char *answer_lookup(const struct identity *identity, const struct target *target,
                                 bool is_pool, struct buf *out, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct address_inputs inputs = gather_inputs(identity, target, &arena);
    struct address_lookup lookup = {.component = target_query(target, "component"),
                                    .instance = target_query(target, "instance"),
                                    .name = target_query(target, "name"),
                                    .cell = target_query(target, "cell"),
                                    .port = target_query(target, "port")};
    AUTO_FREE char *text = (is_pool ? address_pool : address_release)(&inputs, &lookup, err);
    if (!text)
        return NULL;
    buf_printf(out, "%s\n", text);
    return TYPE_TEXT;
}

const char *identity_answer_addresses(const struct identity *identity, const struct target *target,
                                      struct buf *out, struct error *err)
{
    const char *only = target->segment_count == FIRST_FIELD_SEGMENT + 1
                           ? target->segments[FIRST_FIELD_SEGMENT]
                           : NULL;
    if (text_equal(only, "pool") || text_equal(only, "release"))
        return answer_lookup(identity, target, text_equal(only, "pool"), out, err);

    json_auto_t *book = identity_address_book(identity, target, err);
    AUTO_BUF struct buf path = {0};
    const json_t *value = book ? answer_select_field(book, target, &path, err) : NULL;
    if (json_is_null(value)) /* the one piece that can be missing */
        error_set(err, ERR_NOT_FOUND,
                  "%s is not known: give the parameter cells, ROLLCALL_CELLS or --cells",
                  buf_text(&path));
    return value && !json_is_null(value) ? answer_write_value(out, value) : NULL;
}
