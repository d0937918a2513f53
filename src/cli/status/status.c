/* Asks the sidecar for what `status` shows: once, or every second. */
#include "cli/status/status.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/text.h"
#include "codec/codec.h"
#include "diagnosis/text.h"
#include "views.h"

#define PATIENCE (10 * SECOND)

/* Lines are drawn over the old ones, and cut at the edge rather than wrapped. */
#define FRAME_START "\033[H\033[?7l"
#define ERASE_LINE "\033[K"
#define FRAME_END "\033[J\033[?7h"

enum {
    DIAGNOSIS,
    TASK,
    ADDRESSES,
    ROSTER,
    NAMESPACES,
    NODES,
    RUNS,
    RUN,
    HISTORY,
    GOODPUT,
    DOCUMENTS
};

struct document {
    char *path; /* NULL if it is not wanted */
    bool is_optional;
    char *etag, *refusal;
    json_t *json;
};

struct view {
    struct remote *remote;
    const struct status_request *request;
    struct document documents[DOCUMENTS];
    bool is_filtered, has_changed;
};

bool run_filters_are_set(const struct run_filters *filters)
{
    return filters->name || filters->namespace || filters->search || filters->statuses.count ||
           filters->labels.count || filters->node || filters->kind || filters->state ||
           filters->since;
}

static void add_parameter(struct buf *path, const char *name, const char *value)
{
    if (!value)
        return;
    buf_printf(path, "%c%s=", strchr(buf_text(path), '?') ? '&' : '?', name);
    percent_encode(path, value, "");
}

static char *path_of_runs(const struct run_filters *filters)
{
    AUTO_BUF struct buf path = {0};
    buf_puts(&path, "/v1/runs");
    add_parameter(&path, "name", filters->name);
    add_parameter(&path, "namespace", filters->namespace);
    add_parameter(&path, "node", filters->node);
    add_parameter(&path, "kind", filters->kind);
    add_parameter(&path, "state", filters->state);
    add_parameter(&path, "since", filters->since);
    add_parameter(&path, "search", filters->search);
    for (size_t i = 0; i < filters->statuses.count; i++)
        add_parameter(&path, "status", filters->statuses.items[i]);
    for (size_t i = 0; i < filters->labels.count; i++) {
        AUTO_FREE char *labels = xstrdup(filters->labels.items[i]);
        for (char *rest = labels, *label; (label = strsep(&rest, ","));)
            add_parameter(&path, "label", text_trim(label));
    }
    AUTO_FREE char *limit = filters->limit < 0 ? NULL : xasprintf("%ld", filters->limit);
    add_parameter(&path, "limit", limit);
    return xstrdup(buf_text(&path));
}

static struct document optional_document(const char *path)
{
    return (struct document){.path = xstrdup(path), .is_optional = true};
}

static void choose_documents(struct document *documents, const struct status_request *request)
{
    if (request->run_id) {
        AUTO_BUF struct buf id = {0};
        percent_encode(&id, request->run_id, "");
        documents[RUN].path = xasprintf("/v1/runs/%s", buf_text(&id));
        documents[HISTORY].path = xasprintf("/v1/runs/%s/history", buf_text(&id));
        documents[DIAGNOSIS] = (struct document){
            .path = xasprintf("/v1/runs/%s/diagnosis", buf_text(&id)), .is_optional = true};
        return;
    }
    documents[DIAGNOSIS] = optional_document("/v1/diagnosis");
    documents[TASK] = optional_document("/v1/task");
    documents[ADDRESSES] = optional_document("/v1/addresses");
    documents[ROSTER] = optional_document("/v1/roster");
    documents[NAMESPACES] = optional_document("/v1/namespaces?limit=1");
    documents[NODES] = optional_document("/v1/nodes?limit=5");
    documents[RUNS].path = path_of_runs(&request->filters);
}

static bool fetch(struct view *view, struct document *document)
{
    struct remote *remote = view->remote;
    struct client_request request = {document->path, .etag = document->etag, .timeout = PATIENCE};
    bool is_answered = remote_call(remote, request);
    if (remote->status == 304)
        return true;

    json_decref(document->json);
    struct error ignored;
    document->json =
        is_answered ? json_in_parse_own(remote->body.data, remote->body.size, &ignored) : NULL;
    if (is_answered && !json_is_object(document->json)) {
        remote->reason = xasprintf("%s%s: expected a JSON object; is --url a rollcall's?",
                                   remote->url, document->path);
        return false;
    }
    view->has_changed |= is_answered || !text_equal(document->refusal, remote->reason);
    replace_text(&document->etag, is_answered ? remote->etag : NULL);
    replace_text(&document->refusal, remote->reason);
    return is_answered || (document->is_optional && remote->status / 100 == 4);
}

/* It moves with the clock, which is no change worth printing again. */
static void fetch_goodput(struct view *view)
{
    struct document *documents = view->documents, *goodput = &documents[GOODPUT];
    const json_t *run = documents[RUN].json
                            ? documents[RUN].json
                            : json_array_get(json_in_get(documents[RUNS].json, "runs"), 0);
    if (!run || json_is_true(json_in_get(documents[NAMESPACES].json, "is_collector")))
        return;
    AUTO_BUF struct buf id = {0};
    percent_encode(&id, text_at(run, "id"), "");
    free(goodput->path);
    goodput->path = xasprintf("/v1/runs/%s/goodput", buf_text(&id));
    bool had_changed = view->has_changed;
    fetch(view, goodput);
    view->has_changed = had_changed;
}

/* On failure the remote has the reason. */
static bool refresh(struct view *view)
{
    view->has_changed = false;
    for (size_t i = 0; i < GOODPUT; i++)
        if (view->documents[i].path && !fetch(view, &view->documents[i]))
            return false;
    fetch_goodput(view);
    return true;
}

static void write_refusal(struct buf *out, const char *heading, const char *reason)
{
    buf_printf(out, "%s:\n", heading);
    buf_add_quoted(out, reason, SIZE_MAX);
    buf_putc(out, '\n');
}

/* A job that is well needs no words. */
static bool write_diagnosis(struct buf *out, json_t *json)
{
    AUTO_ARENA struct arena arena = {0};
    struct error ignored;
    struct decoder decoder = {.arena = &arena, .skips_unknown = true};
    Diagnosis *diagnosis =
        json ? codec_from_json(&decoder, OUR_TYPE(diagnosis), STYLE_RECORD, json, &ignored) : NULL;
    if (!diagnosis || (!diagnosis->n_notes && (diagnosis->state < DIAGNOSIS_STATE(SLOW) ||
                                               diagnosis->state > DIAGNOSIS_STATE(STOPPED))))
        return false;
    diagnosis_to_text(out, diagnosis);
    diagnosis_notes_to_text(out, diagnosis);
    buf_putc(out, '\n');
    return true;
}

static void write_view(struct buf *out, const struct view *view)
{
    const struct document *documents = view->documents;
    uint64_t now = clock_wall();
    if (json_is_true(json_in_get(documents[NAMESPACES].json, "is_collector"))) {
        status_write_jobs(out, documents[RUNS].json, view->is_filtered, now);
        if (!view->is_filtered)
            status_write_nodes(out, documents[NODES].json);
        return;
    }
    bool has_diagnosis = write_diagnosis(out, documents[DIAGNOSIS].json);
    if (documents[TASK].refusal)
        write_refusal(out, "The task is not known", documents[TASK].refusal);
    if (documents[TASK].json || documents[ADDRESSES].json)
        status_write_task(out, documents[TASK].json, documents[ADDRESSES].json);
    if (documents[ROSTER].json)
        status_write_roster(out, documents[ROSTER].json, !has_diagnosis, now);
    if (documents[RUNS].json)
        status_write_runs(out, documents[RUNS].json, view->is_filtered, now);
    if (documents[RUN].json)
        status_write_run(out, documents[RUN].json, documents[HISTORY].json, now);
    status_write_goodput(out, documents[GOODPUT].json);
    if (view->request->footer)
        buf_printf(out, "%s\n", view->request->footer);
}

static bool print(const struct buf *out, struct error *err)
{
    return write_all(STDOUT_FILENO, out->data, out->size) ||
           fail_on_file(err, "write to", "standard output");
}

static bool print_once(struct view *view, struct error *err)
{
    if (!refresh(view))
        return fail(err, ERR_UNAVAILABLE, "%s", view->remote->reason);
    AUTO_BUF struct buf out = {0};
    write_view(&out, view);
    out.size--; /* the last section's empty line */
    return print(&out, err);
}

static bool draw(struct buf *text, struct error *err)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    size_t rows = size.ws_row > 1 ? size.ws_row - 1U : SIZE_MAX;
    AUTO_BUF struct buf frame = {0};
    buf_puts(&frame, FRAME_START);
    for (char *rest = buf_text(text); rows && rest && *rest; rows--) {
        const char *line = strsep(&rest, "\n");
        bool is_cut = rows == 1 && rest && rest[strspn(rest, "\n")];
        buf_printf(&frame, ERASE_LINE "%s\n", is_cut ? "(more than fits in this window)" : line);
    }
    buf_puts(&frame, FRAME_END);
    return print(&frame, err);
}

/* A terminal is redrawn each second, as its times move on. A pipe is sent only changes. */
static bool watch(struct view *view, struct error *err)
{
    struct remote *remote = view->remote;
    bool is_terminal = isatty(STDOUT_FILENO) && !text_equal(getenv("TERM"), "dumb");
    AUTO_BUF struct buf last_seen = {0};
    for (bool was_lost = false;; remote_pause(remote, SECOND)) {
        bool is_lost = !refresh(view);
        if (is_lost && (view->request->ends_with_job || (remote->status && remote->status < 500)))
            return fail(err, ERR_UNAVAILABLE, "%s", remote->reason);
        AUTO_BUF struct buf out = {0};
        if (is_lost) {
            write_refusal(&out, "No answer from the sidecar; still trying", remote->reason);
        } else {
            last_seen.size = 0;
            write_view(&last_seen, view);
        }
        if (is_terminal || !is_lost)
            buf_add(&out, last_seen.data, last_seen.size);

        bool has_changed = is_lost != was_lost || (!is_lost && view->has_changed);
        was_lost = is_lost;
        if (is_terminal ? !draw(&out, err) : has_changed && !print(&out, err))
            return false;
    }
}

bool status_show(struct remote *remote, const struct status_request *request, struct error *err)
{
    struct view view = {.remote = remote,
                        .request = request,
                        .is_filtered = run_filters_are_set(&request->filters)};
    choose_documents(view.documents, request);
    bool succeeded = request->keeps_watching ? watch(&view, err) : print_once(&view, err);
    for (size_t i = 0; i < DOCUMENTS; i++) {
        free(view.documents[i].path);
        free(view.documents[i].etag);
        free(view.documents[i].refusal);
        json_decref(view.documents[i].json);
    }
    return succeeded;
}
