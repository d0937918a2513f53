#include "base/home.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/destination.h"
#include "base/file.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"

/* NFS may remember for a moment that the file did not exist. */
enum { READ_TRIES = 20, READ_PAUSE_MILLISECONDS = 100 };

static char *folder_of(const char *variable, const char *in_home)
{
    const char *base = getenv(variable), *home = getenv("HOME");
    if (base && *base == '/')
        return xasprintf("%s/rollcall", base);
    return home && *home == '/' ? xasprintf("%s/%s/rollcall", home, in_home) : NULL;
}

char *home_config_folder(void)
{
    return folder_of("XDG_CONFIG_HOME", ".config");
}

char *home_state_folder(void)
{
    return folder_of("XDG_STATE_HOME", ".local/state");
}

static bool read_secret(const char *path, char secret[SECRET_SIZE], struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUF struct buf contents = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_on_file(err, "read", path);
    if (status.st_mode & (S_IRWXG | S_IRWXO))
        return fail(err, ERR_FORBIDDEN, "other users may read %s; remove it", path);
    if (!file_read_from(fd, path, 4 * SECRET_SIZE, &contents, err))
        return false;
    const char *text = buf_text(&contents);
    size_t size = contents.size;
    text_skip_bom(&text, &size);
    AUTO_FREE char *copy = xstrndup(text, size);
    if (strlen(text = text_trim(copy)) != SECRET_SIZE - 1)
        return fail(err, ERR_MALFORMED, "%s is damaged; remove it", path);
    memcpy(secret, text, SECRET_SIZE);
    return true;
}

bool home_read_secret(char secret[SECRET_SIZE], bool may_make, struct error *err)
{
    AUTO_FREE char *folder = home_config_folder();
    if (!folder)
        return fail(err, ERR_NOT_FOUND, "HOME is not set");
    AUTO_FREE char *path = xasprintf("%s/secret", folder);
    if (read_secret(path, secret, err))
        return true;
    if (err->kind != ERR_NOT_FOUND || !may_make)
        return false;
    /* The file is written whole and then linked, so all read that of the first to get there. */
    random_hex(secret, SECRET_SIZE);
    if (!make_directories(folder, 0700, err) ||
        !destination_create(path, secret, SECRET_SIZE - 1, 0600, err))
        return false;
    for (int tries = 1; !read_secret(path, secret, err); tries++) {
        if (err->kind != ERR_NOT_FOUND || tries == READ_TRIES)
            return false;
        poll(NULL, 0, READ_PAUSE_MILLISECONDS);
    }
    return true;
}

void home_complain(const char *consequence, const char *detail)
{
    static bool has_complained;
    if (!has_complained)
        print_error("warning: %s: %s", consequence, detail);
    has_complained = true;
}
