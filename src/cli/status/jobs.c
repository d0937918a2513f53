/* `rollcall status` where no sidecar is at hand: the user's own jobs, from their records. */
#include <unistd.h>

#include "base/clock.h"
#include "base/home.h"
#include "base/limits.h"
#include "base/text.h"
#include "cli/status/status.h"
#include "diagnosis/text.h"
#include "views.h"

enum { JOBS_LISTED = 20, GIST_BYTES = 100 };

static const Diagnosis *last_verdict(const JobRecord *record)
{
    return record->n_attempts ? record->attempts[record->n_attempts - 1] : NULL;
}

static const char *name_of(const JobRecord *record)
{
    return HAS(record, array_task) ? record->array_task : record->job;
}

/* Nothing, where the state says it all. */
static const char *gist_of(const Diagnosis *verdict)
{
    bool is_plain = !verdict || text_equal(verdict->summary, "The job is running.") ||
                    text_equal(verdict->summary, "The job finished.");
    return is_plain ? "" : verdict->summary;
}

/* A requeued job has a record for each time that it ran. */
static size_t attempts_before(struct job_records records, size_t index)
{
    size_t count = 0;
    for (size_t i = 0; i < index; i++)
        if (text_equal(records.items[i]->job, records.items[index]->job))
            count += records.items[i]->n_attempts;
    return count;
}

static const char *state_of(const JobRecord *record, struct arena *arena)
{
    const Diagnosis *verdict = last_verdict(record);
    if (!job_record_is_live(record) &&
        !(verdict && (verdict->is_final || diagnosis_is_bad(verdict))))
        return "unknown";
    return verdict ? enum_word(OUR_TYPE(diagnosis__state), (int)verdict->state, arena) : "starting";
}

void status_write_records(struct buf *out, struct job_records records, long limit)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_TABLE struct table table = table_with_headings("JOB STATE AGE TIME CHIEF DIAGNOSIS");
    size_t most = limit < 0 ? JOBS_LISTED : (size_t)limit;
    for (size_t i = records.count; i-- > 0 && records.count - i <= most;) {
        const JobRecord *record = records.items[i];
        const Diagnosis *verdict = last_verdict(record);
        const char *gist = gist_of(verdict);
        size_t shown = utf8_head_length(gist, GIST_BYTES);
        table_add(&table, name_of(record));
        table_add(&table, state_of(record, &arena));
        table_add_span(&table, record->started_ns, clock_wall());
        table_add_span(&table, record->started_ns,
                       job_record_is_live(record) ? clock_wall() : record->seen_ns);
        table_add(&table, record->host);
        table_addf(&table, "%.*s%s", (int)shown, gist, gist[shown] ? "..." : "");
    }
    table_write(out, &table);
}

void status_write_attempts(struct buf *out, struct job_records records)
{
    for (size_t i = 0; i < records.count; i++) {
        const JobRecord *record = records.items[i];
        for (size_t j = 0; j < record->n_attempts; j++) {
            const Diagnosis *verdict = record->attempts[j];
            buf_puts(out, out->size ? "\nJob " : "Job ");
            buf_add_printable(out, name_of(record));
            buf_printf(out, ", attempt %zu, on ", attempts_before(records, i) + j + 1);
            buf_add_printable(out, record->host);
            buf_puts(out, verdict->is_final || job_record_is_live(record)
                              ? ":\n"
                              : ", as last recorded before its chief went:\n");
            diagnosis_to_text(out, verdict);
            diagnosis_notes_to_text(out, verdict);
        }
    }
}

/* Names come from a file, and the reader will paste this line into a shell. */
static char *how_to_open_page(const JobRecord *record, const char *token, struct arena *arena)
{
    char here[MAX_ID_BYTES + 1] = "";
    gethostname(here, MAX_ID_BYTES);
    if (!text_is_host_name(record->address) || !text_is_host_name(here))
        return NULL;
    return arena_printf(arena,
                        "To see its page, run this on your own machine, and open "
                        "http://localhost:7655/\n  ssh -N -L 7655:%s:%u %s\n%s%s%s",
                        record->address, record->port, here,
                        token ? "The page asks for this job's token: " : "", token ? token : "",
                        token ? "\n" : "");
}

bool status_show_job(const JobRecord *record, struct remote_config config,
                     const struct status_request *request, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    char secret[SECRET_SIZE];
    struct proof derived;
    const char *token = NULL;
    if (record->has_derived_token && home_read_secret(secret, false, err)) {
        derived = proof_derive_token(secret, TEXT_OR_NULL(record, given_name), record->job_uid);
        config.token = token = derived.hex;
        config.token_file = NULL;
    }
    AUTO_BUF struct buf url = {0};
    buf_add_endpoint(&url, record->address, (int)record->port);
    config.url = buf_text(&url);
    struct status_request whole = {.filters = request->filters,
                                   .keeps_watching = request->keeps_watching,
                                   .ends_with_job = true,
                                   .footer = how_to_open_page(record, token, &arena)};
    struct remote remote;
    bool is_open = remote_open(&remote, config, err);
    remote.greeting =
        (struct greeting){HAS(record, given_name) ? record->given_name : "", record->job_uid, 0};
    bool succeeded = is_open && status_show(&remote, &whole, err);
    remote_close(&remote);
    return succeeded;
}
