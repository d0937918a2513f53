#include "evidence/logs/layout.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "scan.h"

enum { DEEPEST_FOLDER = 6 };

static bool is_log_name(const char *name)
{
    static const char *const patterns[] = {"*.@(log|out|err|txt)?(.gz)", "*.[oe]+([0-9])",
                                           "std@(out|err)", "*rank?(_|-|.)+([0-9])?(.json)"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_EXTMATCH) == 0)
            return !skip_word(name, "filtered_");
    return false;
}

static bool is_submitits(const char *name)
{
    return fnmatch("+([0-9_])_+([0-9])_log.@(out|err)*", name, FNM_EXTMATCH) == 0;
}

/* The number of torchrun's attempt or of submitit's job, or NO_NUMBER. */
static int generation_of(const char *name)
{
    int number = NO_NUMBER;
    skip_number(is_submitits(name) ? name : skip_word(name, "attempt_"), &number);
    return number;
}

bool layout_is_pair(const char *out, const char *err)
{
    size_t same = 0;
    while (out[same] && out[same] == err[same])
        same++;
    const char *rest = skip_word(out + same, "out");
    return rest && text_equal(rest, skip_word(err + same, "err"));
}

static bool list(const char *folder, int depth, struct text_list *paths, struct arena *arena,
                 struct error *err)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort), last = NO_NUMBER;
    bool is_listed = count >= 0 || fail_on_file(err, "read", folder);
    for (int i = 0; i < count; i++)
        last = generation_of(entries[i]->d_name) > last ? generation_of(entries[i]->d_name) : last;
    for (int i = 0; is_listed && i < count; i++) {
        const char *name = entries[i]->d_name;
        AUTO_FREE char *path =
            xasprintf("%s%s%s", folder, ends_with(folder, strlen(folder), "/") ? "" : "/", name);
        struct stat status;
        bool is_superseded = generation_of(name) != NO_NUMBER && generation_of(name) < last;
        if (*name == '.' || is_superseded || lstat(path, &status) != 0)
            continue;
        if (S_ISDIR(status.st_mode) && depth < DEEPEST_FOLDER)
            is_listed = list(path, depth + 1, paths, arena, err);
        else if (is_log_name(name) && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            text_list_add(paths, arena_strdup(arena, path), arena);
        if (paths->count > MOST_LOG_FILES)
            is_listed = fail(err, ERR_ENVIRONMENT, "there are over %d logs; name one job's",
                             MOST_LOG_FILES);
    }
    while (count > 0)
        free(entries[--count]);
    free(entries);
    return is_listed;
}

bool layout_list(const char *folder, struct text_list *paths, struct arena *arena,
                 struct error *err)
{
    size_t before = paths->count;
    return list(folder, 0, paths, arena, err) &&
           (paths->count > before ||
            fail(err, ERR_ENVIRONMENT, "%s holds no file that is named like a log", folder));
}

/* Only "rank" says what a number in a name counts. Others may be jobs, nodes or attempts. */
static int rank_in_name(const char *path)
{
    int rank = NO_NUMBER;
    for (const char *at = path; (at = strcasestr(at, "rank")); at++) {
        size_t before = (size_t)(at - path);
        before -= before && strchr("_-.", at[-1]);
        if ((at > path && is_lower(at[-1])) || ends_with(path, before, "local") ||
            ends_with(path, before, "node"))
            continue;
        const char *number = at + strlen("rank");
        skip_number(*number && strchr("_-.=", *number) ? number + 1 : number, &rank);
    }
    return rank;
}

int layout_rank(const char *path)
{
    int rank = NO_NUMBER, attempt;
    const char *name = basename(path), *folder = skip_number(skip_past(path, "attempt_"), &attempt);
    if (skip_word(skip_number(skip_word(folder, "/"), &rank), "/std"))
        return rank;
    if (!is_submitits(name))
        return rank_in_name(path);
    const char *task = strstr(name, "_log.");
    while (is_digit(task[-1]))
        task--;
    skip_number(task, &rank);
    return rank;
}
