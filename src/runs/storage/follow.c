/*
 * The log is polled: it may not exist yet, nor its folders, and a link above it may move, none of
 * which one inotify watch would tell. Each line is committed together with the position after it,
 * so a restart neither skips nor repeats one. No more is read until the disk has those lines.
 */
#include "runs/storage/follow.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json_in.h"
#include "base/json_out.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "runs/import.h"
#include "runs/lease.h"

#define FOLLOW_KEY "follow"
#define POLL_INTERVAL (200 * MILLISECOND)
#define QUIET_TIME SECOND
#define LAST_READ_TIME (200 * MILLISECOND)

enum { BYTES_PER_TURN = 64 * KIB, HEAD_BYTES = 256 };

struct position {
    uint64_t inode, offset, line;
    uint64_t head;    /* a hash of the first bytes, which changes if the file is written anew */
    uint64_t session; /* a hash of where the links in the path lead; 0 if there is none */
};

struct follower {
    const char *path;
    struct store *store;
    struct lease_timer *leases;
    struct timer timer;
    int fd;
    char *real_path; /* where the links led when it was opened */
    int open_error;  /* the last one logged */
    struct position at;
    bool is_skipping; /* the rest of a line that is too long */
    bool is_stopping;
    struct stat seen;     /* the file at the last look */
    uint64_t quiet_at;    /* when it will count as quiet, if it stays like that */
    bool is_tail_partial; /* the quiet file ends in half a line, which need not be parsed again */
    struct follow_counts counts;

    /* What we go back to if the disk refuses the lines that are staged. */
    struct state_dir *dir;
    struct receipt receipt;
    struct position stored_at;
    struct follow_counts stored_counts;
    bool was_skipping, has_resumed, has_more;
};

enum outcome { CAUGHT_UP, MORE_TO_READ, CANNOT_STORE };

static uint64_t hash_head(int fd, uint64_t offset)
{
    char head[HEAD_BYTES];
    ssize_t got = pread(fd, head, offset < sizeof head ? offset : sizeof head, 0);
    return text_hash(head, got > 0 ? (size_t)got : 0);
}

static uint64_t hash_links(const char *path)
{
    AUTO_FREE char *prefix = xstrdup(path);
    AUTO_BUF struct buf targets = {0};
    for (char *end = prefix + strlen(prefix); end; end = strrchr(prefix, '/')) {
        *end = '\0';
        char target[PATH_MAX];
        ssize_t length = readlink(prefix, target, sizeof target);
        buf_add(&targets, target, length > 0 ? (size_t)length : 0);
    }
    return targets.size ? text_hash(targets.data, targets.size) : 0;
}

static bool commit_at(struct follower *follower, const struct position *at, struct error *err)
{
    const uint64_t fields[] = {at->inode, at->offset, at->line, at->head, at->session};
    AUTO_BUF struct buf metadata = {0};
    json_out_open(&metadata, '[');
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_out_uint(&metadata, fields[i]);
    json_out_text(&metadata, follower->real_path);
    buf_putc(&metadata, ']');
    store_set_metadata(follower->store, FOLLOW_KEY, buf_text(&metadata));
    if (!store_commit(follower->store, QUOTA_IMPORT, err))
        return false;
    follower->at = *at;
    return true;
}

static void restore_position(struct follower *follower, const char *metadata)
{
    struct position *at = &follower->at;
    struct error ignored;
    json_auto_t *list = json_in_parse(metadata, strlen(metadata), &ignored);
    uint64_t *fields[] = {&at->inode, &at->offset, &at->line, &at->head, &at->session};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        json_in_uint(json_array_get(list, i), UINT64_MAX, fields[i]);
    follower->real_path = xstrdup(json_in_text(json_array_get(list, COUNT_OF(fields))));
}

/* A line that was taken without its newline must not be counted again when that arrives. */
static bool is_at_line_start(const struct follower *follower)
{
    char before = '\n';
    return !follower->at.offset ||
           pread(follower->fd, &before, 1, (off_t)follower->at.offset - 1) != 1 || before == '\n';
}

static void take_line(struct follower *follower, const char *text, size_t size, bool is_whole)
{
    struct store *store = follower->store;
    struct position next = follower->at;
    next.offset += size;
    next.line += is_at_line_start(follower);
    if (follower->at.offset < HEAD_BYTES)
        next.head = hash_head(follower->fd, next.offset);

    struct error err, ignored;
    AUTO_IMPORT struct import import = {.store = store, .now = clock_wall(), .is_followed = true};
    bool is_good = follower->is_skipping ||
                   (is_whole ? import_log_line(&import, text, size, &err)
                             : fail(&err, ERR_TOO_LARGE, "over %d MiB", MAX_BODY_BYTES / MIB));
    if (is_good && commit_at(follower, &next, &err)) {
        follower->counts.lines += import.runs + import.attempts;
        follower->counts.skipped_fields += import.skipped_fields;
        import_reset_leases(&import);
        lease_timer_review(follower->leases);
    } else {
        store_rollback(store);
        commit_at(follower, &next, &ignored);
        follower->counts.bad_lines++;
        log_warn("--follow: skipped line %" PRIu64 " of %s: %s", next.line, follower->path,
                 err.detail);
    }
    follower->is_skipping = !is_whole;
}

/* Reads until there is a newline, or too much for one line. Returns whether the file ended. */
static bool read_ahead(const struct follower *follower, struct buf *text)
{
    while (text->size <= MAX_BODY_BYTES) {
        off_t from = (off_t)(follower->at.offset + text->size);
        char *space = buf_extend(text, BYTES_PER_TURN);
        ssize_t got = pread(follower->fd, space, BYTES_PER_TURN, from);
        text->size -= BYTES_PER_TURN - (got > 0 ? (size_t)got : 0);
        if (got < BYTES_PER_TURN || memchr(space, '\n', BYTES_PER_TURN))
            return got < BYTES_PER_TURN;
    }
    return false;
}

static void note_changes(struct follower *follower, const struct stat *file)
{
    const struct stat *seen = &follower->seen;
    if (file->st_ino == seen->st_ino && file->st_size == seen->st_size &&
        file->st_mtim.tv_sec == seen->st_mtim.tv_sec &&
        file->st_mtim.tv_nsec == seen->st_mtim.tv_nsec)
        return;
    follower->seen = *file;
    follower->quiet_at = clock_steady() + QUIET_TIME;
    follower->is_tail_partial = false;
}

/* A writer may pause for any time, so quiet is not enough. No half of a JSON object is one. */
static bool is_tail_whole(struct follower *follower, const char *text, size_t size)
{
    bool is_quiet = follower->is_stopping || clock_steady() >= follower->quiet_at;
    if (!is_quiet || follower->is_tail_partial || follower->is_skipping || size > MAX_BODY_BYTES)
        return false;
    text_skip_bom(&text, &size);
    struct error ignored;
    json_auto_t *event = json_in_parse(text, size, &ignored);
    follower->is_tail_partial = !json_is_object(event);
    return !follower->is_tail_partial;
}

/* A last line without its newline may still be being written, unless the file `is_closed`. */
static enum outcome read_lines(struct follower *follower, bool is_closed)
{
    AUTO_BUF struct buf text = {0};
    bool ended = read_ahead(follower, &text);
    for (size_t at = 0, size; at < text.size; at += size) {
        const char *newline = memchr(text.data + at, '\n', text.size - at);
        size = newline ? (size_t)(newline - text.data) + 1 - at : text.size - at;
        bool is_whole =
            newline || (ended && (is_closed || is_tail_whole(follower, text.data + at, size)));
        if (!is_whole && size <= MAX_BODY_BYTES)
            break;
        take_line(follower, text.data + at, size, is_whole);
    }
    return ended ? CAUGHT_UP : MORE_TO_READ;
}

static void start_over(struct follower *follower, uint64_t inode)
{
    follower->at = (struct position){.inode = inode, .session = follower->at.session};
    follower->is_skipping = false;
}

static bool position_is_in(const struct position *at, int fd)
{
    struct stat file;
    return fstat(fd, &file) == 0 && file.st_ino == at->inode &&
           (uint64_t)file.st_size >= at->offset &&
           (!at->offset || hash_head(fd, at->offset) == at->head);
}

static int open_log(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat file = {0};
    if (fd < 0 || (fstat(fd, &file) == 0 && S_ISREG(file.st_mode)))
        return fd;
    close(fd);
    errno = S_ISDIR(file.st_mode) ? EISDIR : ESPIPE;
    return -1;
}

static bool open_named(struct follower *follower)
{
    follower->fd = open_log(follower->path);
    int error = follower->fd < 0 ? errno : 0;
    if (error == ENOENT && follower->open_error != error)
        log_info("--follow: waiting for %s to appear", follower->path);
    else if (error && follower->open_error != error)
        log_warn("--follow: cannot read %s: %s", follower->path, strerror(error));
    follower->open_error = error;
    if (error)
        return false;
    free(follower->real_path);
    follower->real_path = realpath(follower->path, NULL);
    log_info("following %s", follower->path);
    return true;
}

/* While we were down the log may have rotated, or a link moved, leaving lines unread. */
static void reopen_last(struct follower *follower)
{
    static const char *const suffixes[] = {"", ".1"};
    for (size_t i = 0; follower->real_path && follower->fd < 0 && i < COUNT_OF(suffixes); i++) {
        AUTO_FREE char *path = xasprintf("%s%s", follower->real_path, suffixes[i]);
        int fd = open_log(path);
        if (fd >= 0 && position_is_in(&follower->at, fd))
            follower->fd = fd;
        else
            close_pointee(&fd);
    }
}

static bool enter_session(struct follower *follower, uint64_t session)
{
    bool had_one = follower->at.session;
    struct position next = had_one ? (struct position){0} : follower->at;
    next.session = session;
    struct error err;
    if (had_one && !abort_followed_runs(follower->store, clock_wall(), &err))
        return store_rollback(follower->store);
    if (!commit_at(follower, &next, &err))
        return false;
    if (had_one)
        log_info("--follow: a link in %s has moved, so the old Ray's live runs are aborted",
                 follower->path);
    return true;
}

static enum outcome look(struct follower *follower)
{
    struct stat named, opened;
    bool exists = stat(follower->path, &named) == 0;
    uint64_t session = hash_links(follower->path);
    bool has_moved = session && session != follower->at.session;

    if (follower->fd >= 0) {
        fstat(follower->fd, &opened);
        note_changes(follower, &opened);
        if (!position_is_in(&follower->at, follower->fd))
            start_over(follower, opened.st_ino);
        bool is_closed = has_moved || (exists && named.st_ino != opened.st_ino);
        enum outcome outcome = (uint64_t)opened.st_size == follower->at.offset
                                   ? CAUGHT_UP
                                   : read_lines(follower, is_closed);
        if (outcome != CAUGHT_UP || !is_closed)
            return outcome;
        /* The file is needed for as long as its lines may be refused. */
        if (follower->dir && follower->at.offset != follower->stored_at.offset)
            return MORE_TO_READ;
        close(follower->fd);
        follower->fd = -1;
    }
    if (has_moved && !enter_session(follower, session))
        return CANNOT_STORE;
    return open_named(follower) ? MORE_TO_READ : CAUGHT_UP;
}

static void on_settled(void *context)
{
    struct follower *follower = context;
    if (follower->receipt.is_refused) {
        follower->at = follower->stored_at;
        follower->counts = follower->stored_counts;
        follower->is_skipping = follower->was_skipping;
        follower->has_more = false;
    }
    follower->stored_counts = follower->counts;
    timer_start(&follower->timer, follower->has_more ? 0 : POLL_INTERVAL);
}

static void resume(struct follower *follower)
{
    const char *metadata = state_dir_metadata(follower->dir, FOLLOW_KEY);
    follower->has_resumed = true;
    if (metadata) {
        restore_position(follower, metadata);
        reopen_last(follower);
    }
}

static void take_turn(void *context)
{
    struct follower *follower = context;
    WRITING_TO(follower->store);
    size_t staged_by_others = follower->store->staged_count;
    follower->has_more = follower->receipt.is_refused = false;
    if (!follower->store->is_locked && !state_dir_problem(follower->dir)) {
        if (!follower->has_resumed)
            resume(follower);
        follower->stored_at = follower->at;
        follower->was_skipping = follower->is_skipping;
        follower->has_more = look(follower) == MORE_TO_READ;
    }
    if (follower->store->staged_count == staged_by_others ||
        !state_dir_await(follower->dir, &follower->receipt))
        on_settled(follower);
}

struct follower *follower_new(struct event_base *loop, const char *path, struct store *store,
                              struct lease_timer *leases, struct state_dir *dir)
{
    struct follower *follower = xmalloc(sizeof *follower);
    *follower = (struct follower){.path = path,
                                  .store = store,
                                  .leases = leases,
                                  .fd = -1,
                                  .dir = dir,
                                  .receipt = {.on_settled = on_settled, .context = follower}};
    timer_init(&follower->timer, loop, take_turn, follower);
    timer_start(&follower->timer, 0);
    return follower;
}

void follower_finish(struct follower *follower)
{
    follower->is_stopping = true;
    uint64_t give_up_at = clock_steady() + LAST_READ_TIME;
    do {
        state_dir_flush(follower->dir);
        take_turn(follower);
    } while (follower->has_more && clock_steady() < give_up_at);
    receipt_cancel(&follower->receipt);
    close_pointee(&follower->fd);
    timer_free(&follower->timer);
    free(follower->real_path);
    free(follower);
}

const struct follow_counts *follower_counts(const struct follower *follower)
{
    return &follower->stored_counts;
}
