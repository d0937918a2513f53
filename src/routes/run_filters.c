#include "run_filters.h"

#include <strings.h>

#include "diagnosis/messages.h"
#include "run_request.h"

enum { MOST_WORDS = 16 };

static const char *given(const struct http_request *request, const char *name)
{
    const char *value = http_query(request, name);
    return value && *value ? value : NULL;
}

static bool read_statuses(const struct target *target, unsigned *statuses, struct error *err)
{
    for (size_t i = 0; i < target->query_count; i++) {
        if (strcmp(target->query[i].name, "status") != 0)
            continue;
        AUTO_FREE char *list = xstrdup(target->query[i].value);
        for (char *rest = list, *name; (name = strsep(&rest, ", "));) {
            int status = enum_value(RUN_SUBTYPE(run_status), name);
            if (status > 0)
                *statuses |= 1U << status;
            else if (*name)
                return fail(err, ERR_MALFORMED,
                            "status: expected any of INITIALIZING, SCHEDULING, RUNNING, "
                            "RESTARTING, RESIZING, FINISHED, ERRORED, ABORTED, got \"%.40s\"",
                            name);
        }
    }
    return true;
}

static bool read_terms(struct http_request *request, struct page_request *page, struct error *err)
{
    static const char *const names[] = {
        [TERM_NAME] = "name", [TERM_NAMESPACE] = "namespace", [TERM_LABEL] = "label"};
    const struct target *target = &request->target;
    uint64_t *terms = arena_array(&request->arena, target->query_count, sizeof *terms);
    page->terms = terms;
    for (size_t i = 0; i < target->query_count; i++) {
        const struct query_param *filter = &target->query[i];
        if (!*filter->value)
            continue;
        if (text_equal(filter->name, "label") && !strchr(filter->value + 1, '='))
            return fail(err, ERR_MALFORMED, "label: expected KEY=VALUE, got \"%.100s\"",
                        filter->value);
        if (text_equal(filter->name, "namespace") && text_equal(filter->value, "-")) {
            page->lacks_namespace = true;
            continue;
        }
        for (enum term_kind kind = 0; kind < COUNT_OF(names); kind++)
            if (text_equal(filter->name, names[kind]))
                terms[page->term_count++] = term_of(kind, filter->value);
    }
    return true;
}

static bool read_enum(struct http_request *request, const char *name,
                      const ProtobufCEnumDescriptor *type, int *value, struct error *err)
{
    const char *word = given(request, name);
    AUTO_BUF struct buf words = {0};
    for (unsigned i = 1; word && i < type->n_values; i++) {
        if (strcasecmp(word, type->values[i].name) == 0) {
            *value = type->values[i].value;
            return true;
        }
        buf_printf(&words, "%s%s", i > 1 ? ", " : "", type->values[i].name);
    }
    return !word || fail(err, ERR_MALFORMED, "%s: got \"%.40s\", and expected one of %s", name,
                         word, text_to_lower(buf_text(&words)));
}

static void read_words(struct http_request *request, struct text_list *words)
{
    char *rest = arena_strdup(&request->arena, given(request, "search"));
    for (char *word; (word = strsep(&rest, " "));)
        if (*word)
            text_list_add(words, text_to_lower(word), &request->arena);
    /* A line that is pasted whole has many words, and the first ones find it. */
    words->count = words->count < MOST_WORDS ? words->count : MOST_WORDS;
}

bool run_filters_read(struct http_request *request, struct page_request *page, struct error *err)
{
    const char *order = given(request, "order");
    page->is_by_trouble = text_equal(order, "trouble");
    if (order && !page->is_by_trouble && !text_equal(order, "start"))
        return fail(err, ERR_MALFORMED, "order: expected start or trouble, got \"%.40s\"", order);
    page->after = given(request, "after");
    page->trouble.node = given(request, "node");
    page->team = request->team;
    page->is_public = !request->is_trusted;
    read_words(request, &page->words);
    return requested_limit(request, &page->limit, err) &&
           requested_since(request, &page->trouble.since_ns, err) &&
           read_terms(request, page, err) &&
           read_statuses(&request->target, &page->statuses, err) &&
           read_enum(request, "kind", OUR_TYPE(kind), &page->trouble.kind, err) &&
           read_enum(request, "state", OUR_TYPE(diagnosis__state), &page->state, err);
}
