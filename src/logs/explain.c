#include "logs/explain.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/text.h"
#include "codec/codec.h"
#include "diagnosis/text.h"
#include "diagnosis/verdict.h"
#include "documents.h"
#include "log_file.h"

enum { LARGEST_DOCUMENT = 1025 * MIB };

struct explanation {
    const struct explain_request *request;
    struct arena *arena;
    struct diagnoses diagnoses;
    Evidence **logs;
    size_t log_count;
};

static bool read_document(struct explanation *e, int fd, const char *name, struct buf *file,
                          struct error *err)
{
    for (size_t size = 0; size < file->size;) {
        size = file->size;
        if (size > LARGEST_DOCUMENT)
            return fail(err, ERR_TOO_LARGE, "%s is too large for a snapshot", name);
        if (!log_file_read_piece(fd, name, file, err))
            return false;
    }
    if (document_read(file, e->arena, &e->diagnoses, err))
        return true;
    /* The input is at fault, and not the way in which we were called. */
    err->kind = ERR_ENVIRONMENT;
    return fail_within(err, "%s is a damaged report or snapshot: ", name);
}

static bool read_file(struct explanation *e, const char *path, struct error *err)
{
    bool is_stdin = text_equal(path, "-");
    const char *name = is_stdin ? "standard input" : path;
    AUTO_CLOSE int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_on_file(err, "read", name);
    AUTO_BUF struct buf start = {0};
    if (!log_file_read_piece(fd, name, &start, err))
        return false;
    if (document_starts(buf_text(&start), start.size))
        return read_document(e, fd, name, &start, err);
    Evidence *log = log_file_read(fd, name, &start, e->arena, err);
    e->logs[e->log_count++] = log;
    return log != NULL;
}

static void set_exit(Evidence *log, long exit_code)
{
    log->status = EVIDENCE_STATUS(ENDED);
    SET(log, exit_code, (int32_t)exit_code);
    if (exit_code > EXIT_BY_SIGNAL && exit_code < EXIT_BY_SIGNAL + NSIG)
        SET(log, signal, (int32_t)(exit_code - EXIT_BY_SIGNAL));
}

static Diagnosis *diagnose_logs(struct explanation *e)
{
    log_files_assign_ranks(e->logs, e->log_count);
    for (size_t i = 0; i < e->log_count && e->request->exit_code >= 0; i++)
        set_exit(e->logs[i], e->request->exit_code);
    size_t most = e->log_count, count = 0;
    for (size_t i = 0; i < e->log_count; i++)
        most += e->logs[i]->n_findings;
    Evidence **members = arena_array(e->arena, most, sizeof *members);
    for (size_t i = 0; i < e->log_count; i++)
        count += log_file_split_by_task(e->logs[i], members + count, e->arena);
    struct inquiry inquiry = {
        .members = members, .member_count = count, .has_barrier = true, .is_settled = true};
    return diagnose(&inquiry, e->arena);
}

static void add_diagnosis(struct buf *out, const Diagnosis *diagnosis, bool as_json)
{
    if (as_json) {
        AUTO_BUF struct buf json = {0};
        codec_to_json(&json, &diagnosis->base, STYLE_RECORD);
        buf_printf(out, "%s\n", buf_text(&json));
        return;
    }
    if (out->size)
        buf_putc(out, '\n');
    if (diagnosis->run_id && *diagnosis->run_id) {
        buf_puts(out, "Run ");
        buf_add_printable(out, diagnosis->run_id);
        buf_printf(out, ", attempt %" PRIu64 ":\n", diagnosis->attempt);
    }
    diagnosis_to_text(out, diagnosis);
}

bool explain_files(struct buf *out, const struct explain_request *request, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct explanation e = {
        .request = request,
        .arena = &arena,
        .logs = arena_array(&arena, request->path_count, sizeof(Evidence *)),
    };
    for (size_t i = 0; i < request->path_count; i++)
        if (!read_file(&e, request->paths[i], err))
            return false;
    for (size_t i = 0; i < e.diagnoses.count; i++)
        add_diagnosis(out, e.diagnoses.items[i], request->as_json);
    if (e.log_count)
        add_diagnosis(out, diagnose_logs(&e), request->as_json);
    else if (!e.diagnoses.count && !request->as_json)
        buf_puts(out, "The snapshot holds no diagnosis.\n");
    return true;
}
