/* The diagnosis of files that already exist: logs, reports and snapshots. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/json_in.h"
#include "base/text.h"
#include "cli.h"
#include "diagnosis/text.h"
#include "evidence/flight_recorder.h"
#include "evidence/logs/layout.h"
#include "evidence/logs/log_file.h"
#include "evidence/secrets.h"
#include "runs/snapshot.h"

enum { PIECE_BYTES = 64 * KIB };

struct explanation {
    const struct options *options;
    struct arena arena;
    struct buf out;
    struct text_list paths;
    Evidence **logs;
    struct flight_dump *dumps;
    size_t log_count, dump_count;
    bool has_text;
};

/* zlib reads a file that is not compressed as it is. */
struct input {
    gzFile file;
    const char *name;
    struct buf piece;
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
static bool read_piece(struct input *in, struct error *err)
{
    int got = gzread(in->file, buf_extend(&in->piece, PIECE_BYTES), PIECE_BYTES), status;
    in->piece.size -= (size_t)(PIECE_BYTES - (got > 0 ? got : 0));
    gzerror(in->file, &status);
    if (status == Z_ERRNO)
        return fail_on_file(err, "read", in->name);
    return !status ||
           fail(err, ERR_ENVIRONMENT, "%s is a damaged or unfinished gzip file", in->name);
}

static void input_close(struct input *in)
{
    if (in->file)
        gzclose(in->file);
    buf_free(&in->piece);
}

/* Reads the first piece too. It must be closed even if this fails. */
static bool input_open(struct input *in, const char *path, struct error *err)
{
    bool is_stdin = text_equal(path, "-");
    *in = (struct input){is_stdin ? gzdopen(dup(STDIN_FILENO), "r") : gzopen(path, "re"),
                         is_stdin ? "standard input" : path};
    return in->file ? read_piece(in, err) : fail_on_file(err, "read", in->name);
}

static bool mentions(const struct buf *start, const char *a, const char *b)
{
    return start->data && memmem(start->data, start->size, a, strlen(a)) &&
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

static bool read_whole(struct input *in, struct error *err)
{
    while (!gzeof(in->file)) {
        if (in->piece.size > LARGEST_SNAPSHOT)
            return fail(err, ERR_TOO_LARGE, "%s is too large for a snapshot or a dump", in->name);
        if (!read_piece(in, err))
            return false;
    }
    return true;
}

static bool read_document(struct explanation *e, struct input *in, struct error *err)
{
    const struct buf *whole = &in->piece;
    struct snapshot_walk walk = {.kinds = 1 << PART_DIAGNOSIS, .visit = add_stored, .context = e};
    bool is_report = file_kind_of(whole->data, whole->size).type == FILE_JSON &&
                     !snapshot_is_json(whole->data, whole->size);
    if (is_report ? add_report(e, whole, err) : snapshot_walk(&walk, whole->data, whole->size, err))
        return true;
    /* The input is at fault, and not the way in which we were called. */
    err->kind = ERR_ENVIRONMENT;
    return fail_within(err, "%s is a damaged report or snapshot: ", in->name);
}

static bool read_dump(struct explanation *e, struct input *in, struct error *err)
{
    json_auto_t *json = json_in_parse(in->piece.data, in->piece.size, err);
    if (json && flight_dump_read(&e->dumps[e->dump_count++], json, in->name, &e->arena, err))
        return true;
    err->kind = ERR_ENVIRONMENT;
    return fail_within(err, "%s: ", in->name);
}

static bool feed_log(struct explanation *e, struct log_file *log, struct input *in,
                     struct error *err)
{
    while (in->piece.size) {
        e->has_text = true;
        log_file_feed(log, &in->piece);
        in->piece.size = 0;
        if (!read_piece(in, err))
            return false;
    }
    log_reader_break(log->reader, 0, 0);
    return true;
}

/* `errors` is the path of the same process's stderr, or NULL. */
static bool read_log(struct explanation *e, struct input *in, const char *errors, struct error *err)
{
    struct log_file log = log_file_start(e->options->exit_code > 0);
    struct input second = {0};
    bool is_read =
        feed_log(e, &log, in, err) &&
        (!errors || (input_open(&second, errors, err) && feed_log(e, &log, &second, err)));
    input_close(&second);
    Evidence *evidence = e->logs[e->log_count++] =
        log_file_finish(&log, errors ? errors : in->name, &e->arena);
    secrets_mask_evidence(&(struct secrets){0}, evidence, &e->arena);
    SET_TEXT(evidence, last_output,
             secrets_mask(&(struct secrets){0}, TEXT_OR_NULL(evidence, last_output), &e->arena));
    if (e->options->exit_code >= 0) {
        evidence->status = EVIDENCE_STATUS(ENDED);
        SET(evidence, exit_code, (int32_t)e->options->exit_code);
    }
    return is_read;
}

/* A log has colours, and a crash on a network disk leaves runs of NULs in it. */
static bool is_binary(const struct buf *start)
{
    size_t odd = 0;
    for (size_t i = 0; i < start->size; i++)
        odd += (unsigned char)start->data[i] < ' ' && !strchr("\a\b\t\n\f\r\x1b", start->data[i]);
    return odd > start->size / 32;
}

static bool read_input(struct explanation *e, struct input *in, const char *errors,
                       struct error *err)
{
    const struct buf *start = &in->piece;
    struct file_kind kind = file_kind_of(start->data, start->size);
    bool is_json = kind.type == FILE_JSON;
    if (kind.type == FILE_ENCODED)
        return fail(err, ERR_ENVIRONMENT, "%s is %s; try: %s FILE | rollcall explain -", in->name,
                    kind.encoding, kind.decoder);
    if (kind.type == FILE_PROTOBUF ||
        (is_json && (mentions(start, "\"format_version\"", "\"runs\"") ||
                     mentions(start, "\"is_final\"", "\"summary\""))))
        return read_whole(in, err) && read_document(e, in, err);
    if (is_json && (mentions(start, "\"entries\"", "\"collective_seq_id\"") ||
                    mentions(start, "\"pg_config\"", "\"version\"")))
        return read_whole(in, err) && read_dump(e, in, err);
    if (start->size > 1 && start->data[0] == '\x80' && start->data[1] >= 2 && start->data[1] <= 5)
        return fail(err, ERR_ENVIRONMENT,
                    "%s is a Python pickle; a flight recorder's dump is read only as JSON",
                    in->name);
    if (is_binary(start))
        return fail(err, ERR_ENVIRONMENT, "%s is a binary file, and no log", in->name);
    /* Only a report's groups have an exit code, and a healthy job has none. */
    bool quotes_failure = mentions(start, "\"is_final\"", "\"exit_code\"");
    if (!read_log(e, in, errors, err))
        return false;
    const Evidence *log = e->logs[e->log_count - 1];
    return !quotes_failure || log->n_findings || log->verdict ||
           fail(err, ERR_ENVIRONMENT, "%s has a report that is incomplete, or within other text",
                in->name);
}

static void add_records(struct explanation *e, struct job_records records)
{
    if (!text_equal(e->options->explain_format, "json")) {
        status_write_attempts(&e->out, records);
        return;
    }
    for (size_t i = 0; i < records.count; i++)
        for (size_t j = 0; j < records.items[i]->n_attempts; j++)
            add_diagnosis(e, records.items[i]->attempts[j]);
}

/* A folder often has the name of the job that wrote it, and the job's record knows more. */
static bool take_operand(struct explanation *e, const char *operand, struct error *err)
{
    struct stat status;
    bool is_stdin = text_equal(operand, "-"), exists = !is_stdin && stat(operand, &status) == 0;
    bool is_folder = exists && S_ISDIR(status.st_mode);
    bool may_be_job =
        !is_stdin && (is_folder || (!exists && errno == ENOENT)) && !strchr(operand, '/');
    struct job_records records =
        may_be_job ? job_records_find(operand, &e->arena) : (struct job_records){0};
    if (records.count)
        add_records(e, records);
    else if (is_folder)
        return layout_list(operand, &e->paths, &e->arena, err);
    else if (may_be_job)
        return fail(err, ERR_NOT_FOUND,
                    "cannot read %s: there is no such file, and no record of such a job", operand);
    else
        text_list_add(&e->paths, operand, &e->arena);
    return true;
}

static bool read_paths(struct explanation *e, struct error *err)
{
    e->logs = arena_array(&e->arena, e->paths.count, sizeof *e->logs);
    e->dumps = arena_array(&e->arena, e->paths.count, sizeof *e->dumps);
    bool is_read = true;
    for (size_t i = 0; is_read && i < e->paths.count; i++) {
        const char *path = e->paths.items[i], *next = e->paths.items[i + 1], *errors = NULL;
        if (next && (layout_is_pair(path, next) || layout_is_pair(next, path))) {
            errors = layout_is_pair(path, next) ? next : path;
            path = errors == next ? path : next;
            i++;
        }
        struct input in;
        is_read = input_open(&in, path, err) && read_input(e, &in, errors, err);
        input_close(&in);
    }
    return is_read;
}

static void add_diagnoses_of_evidence(struct explanation *e)
{
    Diagnosis *of_logs = e->log_count ? log_files_diagnose(e->logs, e->log_count, &e->arena) : NULL;
    if (of_logs && !e->has_text && e->options->exit_code < 0)
        of_logs->summary = e->log_count > 1 ? "The logs are empty." : "The log is empty.";
    if (of_logs)
        add_diagnosis(e, of_logs);
    if (e->dump_count)
        add_diagnosis(e, flight_dumps_diagnose(e->dumps, e->dump_count, &e->arena));
    if (!e->out.size && !text_equal(e->options->explain_format, "json"))
        buf_puts(&e->out, "The snapshot holds no diagnosis.\n");
}

int explain_main(struct options *options)
{
    struct explanation e = {.options = options};
    struct error err;
    bool is_read = true;
    for (size_t i = 0; is_read && i < options->operands.count; i++)
        is_read = take_operand(&e, options->operands.items[i], &err);
    is_read = is_read && read_paths(&e, &err);
    if (is_read)
        add_diagnoses_of_evidence(&e);
    int status = is_read ? print_and_exit(&e.out) : exit_with(&err);
    buf_free(&e.out);
    arena_free(&e.arena);
    return status;
}
