#include "runs/storage/job_records.h"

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
#include "codec/codec.h"
#include "io/loop/timer.h"
#include "io/loop/worker.h"

#define OLDEST_RECORD (30 * 24 * HOUR)
/* A chief that is killed cannot say so, so one that lives says that again this often. */
#define RENEWAL_INTERVAL (5 * MINUTE)
/* The words of a healthy job change with each member that arrives. */
#define WORDING_DELAY (2 * SECOND)
#define LAST_WRITE_TIME (300 * MILLISECOND)

enum { MOST_RECORDS = 1000, MOST_ATTEMPTS = 20, LARGEST_RECORD = 4 * MIB };

struct job_recorder {
    char *folder, *path;
    struct kept record;
    struct worker *worker;
    struct timer renewal;
    bool is_behind;

    /* The worker's, while it is busy. */
    struct buf text;
    bool has_made_room, was_written;
    struct error problem;
};

/* A name begins with the time at which its job started, so names sort by age. */
static int is_record(const struct dirent *entry)
{
    return text_equal(strrchr(entry->d_name, '.'), ".json") && strtoull(entry->d_name, NULL, 10);
}

/* A job that still runs loses its record for a few minutes at most. */
static void make_room(const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_record, alphasort);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        if (count - i >= MOST_RECORDS ||
            strtoull(entries[i]->d_name, NULL, 10) + OLDEST_RECORD < clock_wall())
            unlink(path);
        free(entries[i]);
    }
    free(entries);
}

static void write_text(void *context)
{
    struct job_recorder *recorder = context;
    if (!recorder->has_made_room)
        make_room(recorder->folder);
    recorder->has_made_room = true;
    recorder->was_written = make_directories(recorder->folder, 0700, &recorder->problem) &&
                            destination_replace(recorder->path, recorder->text.data,
                                                recorder->text.size, 0600, &recorder->problem);
}

static void on_written(void *context);

static void write_record(void *context)
{
    struct job_recorder *recorder = context;
    recorder->is_behind = worker_is_busy(recorder->worker);
    if (recorder->is_behind)
        return;
    JobRecord *record = recorder->record.message;
    record->seen_ns = clock_wall();
    recorder->text.size = 0;
    own_json_write(&recorder->text, record);
    worker_start(recorder->worker, write_text, on_written, recorder);
    timer_start(&recorder->renewal, RENEWAL_INTERVAL);
}

static void on_written(void *context)
{
    struct job_recorder *recorder = context;
    if (!recorder->was_written)
        home_complain("keeping no record of this job", recorder->problem.detail);
    if (recorder->is_behind)
        write_record(recorder);
}

struct job_recorder *job_recorder_new(struct event_base *loop, const JobRecord *record)
{
    char *folder = home_state_folder();
    if (!folder)
        return NULL;
    struct job_recorder *recorder = xmalloc(sizeof *recorder);
    *recorder = (struct job_recorder){
        folder, xasprintf("%s/%" PRIu64 "-%d.json", folder, record->started_ns, getpid()),
        .worker = worker_new(loop)};
    kept_set(&recorder->record, record);
    timer_init(&recorder->renewal, loop, write_record, recorder);
    write_record(recorder);
    return recorder;
}

struct recall {
    struct job_recorder *recorder;
    void (*visit)(void *context, const Diagnosis *earlier);
    void *context;
    struct arena arena;
    const char *job;
    uint64_t before_ns;
    struct job_records found;
};

static void read_earlier(void *context)
{
    struct recall *recall = context;
    recall->found = job_records_find(recall->job, &recall->arena);
}

static void on_earlier(void *context)
{
    AUTO_FREE struct recall *recall = context;
    for (size_t i = 0; i < recall->found.count; i++) {
        const JobRecord *record = recall->found.items[i];
        for (size_t j = 0; record->started_ns < recall->before_ns && j < record->n_attempts; j++)
            recall->visit(recall->context, record->attempts[j]);
    }
    arena_free(&recall->arena);
    if (recall->recorder->is_behind)
        write_record(recall->recorder);
}

void job_recorder_recall(struct job_recorder *recorder,
                         void (*visit)(void *context, const Diagnosis *earlier), void *context)
{
    if (!recorder)
        return;
    const JobRecord *own = recorder->record.message;
    struct recall *recall = xmalloc(sizeof *recall);
    *recall = (struct recall){recorder, visit, context, .before_ns = own->started_ns};
    recall->job = arena_strdup(&recall->arena, own->job);
    worker_start(recorder->worker, read_earlier, on_earlier, recall);
}

void job_recorder_offer(struct job_recorder *recorder, const Diagnosis *diagnosis)
{
    if (!recorder || !diagnosis)
        return;
    JobRecord record = *(JobRecord *)recorder->record.message;
    const Diagnosis *last = record.n_attempts ? record.attempts[record.n_attempts - 1] : NULL;
    bool is_next = last && last->attempt != diagnosis->attempt && diagnosis_is_bad(last);
    bool is_news = !last || is_next || last->state != diagnosis->state ||
                   last->is_final != diagnosis->is_final || !last->cause != !diagnosis->cause ||
                   last->n_notes != diagnosis->n_notes;
    if (!is_news && (diagnosis->is_final ? messages_equal(last, diagnosis)
                                         : text_equal(last->summary, diagnosis->summary)))
        return;
    Diagnosis *attempts[MOST_ATTEMPTS];
    size_t kept = record.n_attempts - (last && !is_next), count = 0;
    for (size_t i = kept == MOST_ATTEMPTS; i < kept; i++)
        attempts[count++] = record.attempts[i];
    attempts[count++] = (Diagnosis *)diagnosis;
    record.attempts = attempts;
    record.n_attempts = count;
    /* After a failure, the other ranks may go on holding their nodes. */
    record.has_ended = diagnosis->is_final && !diagnosis_is_bad(diagnosis);
    kept_set(&recorder->record, &record);
    if (is_news || diagnosis->is_final)
        write_record(recorder);
    else
        timer_start_by(&recorder->renewal, WORDING_DELAY);
}

void job_recorder_free(struct job_recorder *recorder)
{
    if (!recorder)
        return;
    JobRecord *record = recorder->record.message;
    if (!record->has_ended) {
        record->has_ended = true;
        write_record(recorder);
    }
    if (!worker_finish(recorder->worker, LAST_WRITE_TIME))
        home_complain("the record of this job may lack its end", "the home directory is slow");
    timer_free(&recorder->renewal);
    if (!worker_free(recorder->worker))
        return;
    kept_set(&recorder->record, NULL);
    buf_free(&recorder->text);
    free(recorder->folder);
    free(recorder->path);
    free(recorder);
}

static bool is_called(const JobRecord *record, const char *name)
{
    bool is_match = !name || text_equal(record->job, name) ||
                    text_equal(TEXT_OR_NULL(record, array_task), name);
    for (size_t i = 0; i < record->n_aliases; i++)
        is_match |= text_equal(record->aliases[i], name);
    return is_match;
}

struct job_records job_records_find(const char *name, struct arena *arena)
{
    AUTO_FREE char *folder = home_state_folder();
    struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, is_record, alphasort) : 0;
    struct job_records found = {arena_array(arena, count > 0 ? (size_t)count : 0, sizeof(void *))};
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, entries[i]->d_name);
        AUTO_BUF struct buf text = {0};
        struct error ignored;
        JobRecord *record =
            file_read(path, LARGEST_RECORD, &text, &ignored)
                ? own_json_parse(OUR_TYPE(job_record), buf_text(&text), arena, &ignored)
                : NULL;
        if (record && record->started_ns && is_called(record, name))
            found.items[found.count++] = record;
        free(entries[i]);
    }
    free(entries);
    return found;
}

bool job_record_is_live(const JobRecord *record)
{
    return !record->has_ended && clock_wall() < record->seen_ns + 2 * RENEWAL_INTERVAL;
}
