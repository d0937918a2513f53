/* The diagnosis of files that already exist: logs, reports and snapshots. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/json_in.h"
#include "base/text.h"
#include "cli.h"
#include "diagnosis/text.h"
#include "diagnosis/verdict.h"
#include "evidence/logs/log_file.h"
#include "evidence/secrets.h"
#include "runs/snapshot.h"

enum { PIECE_BYTES = 64 * KIB };

struct explanation {
    const struct options *options;
    struct arena arena;
    struct buf out;
    Evidence **logs;
    size_t log_count;
};

static void add_diagnosis(struct explanation *e, const Diagnosis *diagnosis)
{
    struct buf *out = &e->out;
    if (text_equal(e->options->explain_format, "json")) {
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
    diagnosis_notes_to_text(out, diagnosis);
}

static bool add_stored(void *e, UNUSED enum part_kind kind, void *diagnosis,
                       UNUSED struct error *err)
{
    add_diagnosis(e, diagnosis);
    return true;
}

/* Adds one more piece of the file, and nothing at its end. */
static bool read_piece(FILE *file, const char *name, struct buf *piece, struct error *err)
{
    size_t got = fread(buf_extend(piece, PIECE_BYTES), 1, PIECE_BYTES, file);
    piece->size -= PIECE_BYTES - got;
    return !ferror(file) || fail_on_file(err, "read", name);
}

static bool mentions(const struct buf *start, const char *a, const char *b)
{
    return memmem(start->data, start->size, a, strlen(a)) &&
           memmem(start->data, start->size, b, strlen(b));
}

static bool add_report(struct explanation *e, const struct buf *whole, struct error *err)
{
    struct decoder decoder = {.arena = &e->arena, .skips_unknown = true};
    json_auto_t *json = json_in_parse(whole->data, whole->size, err);
    const Diagnosis *diagnosis =
        json ? codec_from_json(&decoder, OUR_TYPE(diagnosis), STYLE_RECORD, json, err) : NULL;
    if (diagnosis)
        add_diagnosis(e, diagnosis);
    return diagnosis;
}

static bool read_document(struct explanation *e, FILE *file, const char *name, struct buf *whole,
                          struct error *err)
{
    while (!feof(file)) {
        if (whole->size > LARGEST_SNAPSHOT)
            return fail(err, ERR_TOO_LARGE, "%s is too large for a snapshot", name);
        if (!read_piece(file, name, whole, err))
            return false;
    }
    struct snapshot_walk walk = {.kinds = 1 << PART_DIAGNOSIS, .visit = add_stored, .context = e};
    bool is_report = file_kind_of(whole->data, whole->size).type == FILE_JSON &&
                     !snapshot_is_json(whole->data, whole->size);
    if (is_report ? add_report(e, whole, err) : snapshot_walk(&walk, whole->data, whole->size, err))
        return true;
    /* The input is at fault, and not the way in which we were called. */
    err->kind = ERR_ENVIRONMENT;
    return fail_within(err, "%s is a damaged report or snapshot: ", name);
}

static bool read_log(struct explanation *e, FILE *file, const char *name, struct buf *piece,
                     struct error *err)
{
    struct log_file log = {log_reader_new(), {0}};
    bool is_readable = true;
    while (is_readable && piece->size) {
        log_file_feed(&log, piece);
        piece->size = 0;
        is_readable = read_piece(file, name, piece, err);
    }
    Evidence *evidence = e->logs[e->log_count++] = log_file_finish(&log, name, &e->arena);
    secrets_mask_evidence(&(struct secrets){0}, evidence, &e->arena);
    SET_TEXT(evidence, last_output,
             secrets_mask(&(struct secrets){0}, TEXT_OR_NULL(evidence, last_output), &e->arena));
    return is_readable;
}

static bool read_file(struct explanation *e, FILE *file, const char *name, struct error *err)
{
    AUTO_BUF struct buf start = {0};
    if (!read_piece(file, name, &start, err))
        return false;
    struct file_kind kind = file_kind_of(start.data, start.size);
    if (kind.type == FILE_ENCODED)
        return fail(err, ERR_ENVIRONMENT, "%s is %s; try: %s FILE | rollcall explain -", name,
                    kind.encoding, kind.decoder);
    bool is_document =
        kind.type == FILE_PROTOBUF ||
        (kind.type == FILE_JSON && (mentions(&start, "\"format_version\"", "\"runs\"") ||
                                    mentions(&start, "\"is_final\"", "\"attempt\"")));
    return (is_document ? read_document : read_log)(e, file, name, &start, err);
}

static bool read_records(struct explanation *e, const char *job, struct error *err)
{
    struct job_records records = job_records_find(job, &e->arena);
    if (!records.count)
        return fail(err, ERR_NOT_FOUND,
                    "cannot read %s: there is no such file, and no record of such a job", job);
    if (!text_equal(e->options->explain_format, "json")) {
        status_write_attempts(&e->out, records);
        return true;
    }
    for (size_t i = 0; i < records.count; i++)
        for (size_t j = 0; j < records.items[i]->n_attempts; j++)
            add_diagnosis(e, records.items[i]->attempts[j]);
    return true;
}

static bool read_path(struct explanation *e, const char *path, struct error *err)
{
    if (text_equal(path, "-"))
        return read_file(e, stdin, "standard input", err);
    FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT && !strchr(path, '/'))
        return read_records(e, path, err);
    if (!file)
        return fail_on_file(err, "read", path);
    bool is_read = read_file(e, file, path, err);
    fclose(file);
    return is_read;
}

static Diagnosis *diagnose_logs(struct explanation *e)
{
    log_files_assign_ranks(e->logs, e->log_count);
    size_t most = e->log_count, count = 0;
    for (size_t i = 0; i < e->log_count; i++) {
        most += e->logs[i]->n_findings;
        if (e->options->exit_code < 0)
            continue;
        e->logs[i]->status = EVIDENCE_STATUS(ENDED);
        SET(e->logs[i], exit_code, (int32_t)e->options->exit_code);
    }
    Evidence **members = arena_array(&e->arena, most, sizeof *members);
    for (size_t i = 0; i < e->log_count; i++)
        count += log_file_split_by_task(e->logs[i], members + count, &e->arena);
    struct inquiry inquiry = {
        .members = members, .member_count = count, .has_barrier = true, .is_settled = true};
    return diagnose(&inquiry, &e->arena);
}

int explain_main(struct options *options)
{
    struct explanation e = {.options = options};
    e.logs = arena_array(&e.arena, options->operands.count, sizeof *e.logs);
    struct error err;
    bool is_read = true;
    for (size_t i = 0; is_read && i < options->operands.count; i++)
        is_read = read_path(&e, options->operands.items[i], &err);
    if (is_read && e.log_count)
        add_diagnosis(&e, diagnose_logs(&e));
    else if (!e.out.size && !text_equal(options->explain_format, "json"))
        buf_puts(&e.out, "The snapshot holds no diagnosis.\n");
    int status = is_read ? print_and_exit(&e.out) : exit_with(&err);
    buf_free(&e.out);
    arena_free(&e.arena);
    return status;
}
