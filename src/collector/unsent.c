#include "unsent.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/destination.h"
#include "base/file.h"
#include "base/home.h"
#include "base/limits.h"
#include "base/text.h"
#include "io/loop/worker.h"
#include "push_body.h"

#define ANSWER_PATIENCE SECOND
#define WRITING_TIME (300 * MILLISECOND)

enum { MOST_PUSHES = 200 };

struct unsent {
    struct remote_config collector;
    char *folder; /* one for each collector and team */
    struct worker *worker;
    struct buf push;
};

/* A name begins with the time of its making, so names sort by age. */
static int is_push(const struct dirent *entry)
{
    return text_equal(strrchr(entry->d_name, '.'), ".pb") && strtoull(entry->d_name, NULL, 10);
}

/* Returns whether to go on. One whose token is refused waits for a better one. */
static bool deliver(struct remote *remote, const char *path)
{
    AUTO_BUF struct buf body = {0};
    struct error ignored;
    if (!file_read(path, MAX_PUSH_BYTES, &body, &ignored))
        return true;
    push_body_set_time(&body, clock_wall());
    remote_call(remote, (struct client_request){.path = "/v1/push",
                                                .body = body.data,
                                                .protobuf_size = body.size,
                                                .timeout = ANSWER_PATIENCE});
    int status = remote->status;
    if (status == 200 || status == ERR_MALFORMED || status == ERR_CONFLICT ||
        status == ERR_TOO_LARGE)
        unlink(path);
    return status && status != ERR_TOO_FAST;
}

static void deliver_all(void *context)
{
    const struct unsent *unsent = context;
    struct dirent **entries = NULL;
    struct remote remote = {0};
    struct error ignored;
    int count = scandir(unsent->folder, &entries, is_push, alphasort);
    bool goes_on = count > 0 && remote_open(&remote, unsent->collector, &ignored);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", unsent->folder, entries[i]->d_name);
        if (count - i > MOST_PUSHES)
            unlink(path);
        goes_on = goes_on && deliver(&remote, path);
        free(entries[i]);
    }
    free(entries);
    if (count > 0)
        remote_close(&remote);
}

struct unsent *unsent_new(struct event_base *loop, struct remote_config collector,
                          const char *token, bool sends)
{
    AUTO_FREE char *home = home_state_folder();
    if (!home)
        return NULL;
    struct unsent *unsent = xmalloc(sizeof *unsent);
    /* A job that names no namespace gets its token's, so another team's `run` must not send it. */
    const char *dot = token ? strrchr(token, '.') : NULL;
    AUTO_FREE char *key =
        xasprintf("%s %.*s", collector.url, dot ? (int)(dot - token) : 0, dot ? token : "");
    *unsent = (struct unsent){collector,
                              xasprintf("%s/unsent/%016" PRIx64, home, text_hash(key, strlen(key))),
                              worker_new(loop)};
    if (sends)
        worker_start(unsent->worker, deliver_all, NULL, unsent);
    return unsent;
}

static void write_push(void *context)
{
    const struct unsent *unsent = context;
    AUTO_FREE char *path =
        xasprintf("%s/%" PRIu64 "-%d.pb", unsent->folder, clock_wall(), getpid());
    struct error err;
    if (!make_directories(unsent->folder, 0700, &err) ||
        !destination_replace(path, unsent->push.data, unsent->push.size, 0600, &err))
        home_complain("the collector will not get this job's outcome", err.detail);
}

void unsent_keep(struct unsent *unsent, const struct buf *push)
{
    if (!unsent)
        return;
    buf_add(&unsent->push, push->data, push->size);
    worker_start(unsent->worker, write_push, NULL, unsent);
}

void unsent_free(struct unsent *unsent, uint64_t deadline)
{
    if (!unsent)
        return;
    uint64_t now = clock_steady();
    worker_finish(unsent->worker, WRITING_TIME + (deadline > now ? deadline - now : 0));
    if (!worker_free(unsent->worker))
        return;
    buf_free(&unsent->push);
    free(unsent->folder);
    free(unsent);
}
