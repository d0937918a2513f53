/* What the training work has reported: that it began, how far it is, and how it ended. */
#include <stdlib.h>
#include <unistd.h>

#include "base/json_in.h"
#include "base/json_out.h"
#include "membership.h"
#include "runs/progress.h"

static void set_outcome(struct work *work, const struct failure *outcome)
{
    work->state = outcome->exit_status.exit_code ? MEMBER_FAILED : MEMBER_FINISHED;
    work->exit_status = outcome->exit_status;
    work->ended_at = outcome->time_ns;
    replace_text(&work->detail, outcome->detail);
}

void work_restore(struct membership *membership)
{
    const struct service *service = membership->service;
    membership->work.state = MEMBER_PRESENT;
    membership->work.pid = service->config->is_embedded ? getpid() : 0;
    const char *metadata = state_dir_metadata(service->state_dir, OUTCOME_KEY);
    if (!metadata || service->config->is_embedded) /* a `run` is new work by nature */
        return;
    struct error ignored;
    json_auto_t *saved = json_in_parse(metadata, strlen(metadata), &ignored);
    struct failure outcome = failure_from_json(saved, 1);
    set_outcome(&membership->work, &outcome);
}

void work_note_beginning(struct service *service)
{
    store_set_metadata(&service->store, OUTCOME_KEY, NULL);
}

void work_begin(struct membership *membership)
{
    struct work *work = &membership->work;
    if (work->state == MEMBER_LEFT)
        return;
    if (work->state != MEMBER_PRESENT)
        work->progress_at = 0;
    work->state = MEMBER_PRESENT;
    work->life++;
    replace_text(&work->detail, NULL);
}

/* The end of a long text is where a traceback names its cause. */
static const char *last_part(const char *text)
{
    size_t length = text ? strlen(text) : 0;
    if (length <= MAX_DETAIL_BYTES)
        return text;
    for (text += length - MAX_DETAIL_BYTES; (*text & 0xC0) == 0x80;)
        text++;
    return text;
}

bool work_end(struct membership *membership, struct exit_status exit_status, const char *detail,
              bool must_be_stored, struct error *err)
{
    struct work *work = &membership->work;
    bool has_ended = work->state == MEMBER_FINISHED || work->state == MEMBER_FAILED;
    if (has_ended && work->exit_status.exit_code == exit_status.exit_code)
        return true;

    struct failure outcome = {.detail = (char *)last_part(detail),
                              .exit_status = exit_status,
                              .time_ns = membership_now(membership)};
    AUTO_BUF struct buf metadata = {0};
    failure_to_json(&metadata, &outcome, true);
    struct store *store = &membership->service->store;
    store_set_metadata(store, OUTCOME_KEY, buf_text(&metadata));
    if (!store_commit(store, QUOTA_RESERVE, err) && must_be_stored)
        return false;

    /* Another outcome means that the container has been run again. */
    work->life += has_ended;
    set_outcome(work, &outcome);
    membership_tell(membership);
    return true;
}

static bool is_valid_progress(json_t *body, struct progress_report *report, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    return progress_read(body, &arena, report, err);
}

void progress_bodies_merge(json_t **earlier, json_t *later)
{
    struct progress_report ignored_report;
    struct error ignored;
    json_auto_t *copy = must(json_deep_copy(later));
    if (*earlier && json_object_update_recursive(*earlier, copy) == 0 &&
        is_valid_progress(*earlier, &ignored_report, &ignored))
        return;
    json_decref(*earlier);
    *earlier = json_incref(copy);
}

bool work_report_progress(struct membership *membership, json_t *body, struct error *err)
{
    struct work *work = &membership->work;
    struct progress_report report;
    if (!is_valid_progress(body, &report, err))
        return false;
    if (!json_object_size(body))
        return true;
    if (report.step >= 0 || !work->progress_at)
        work->step = report.step;
    work->progress_at = membership_now(membership);
    progress_bodies_merge(&work->unsent_progress, body);
    /* A member's report can wait for its next check-in. */
    if (membership->desk)
        desk_check_self_in(membership->desk);
    return true;
}
