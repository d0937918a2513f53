#include "evidence/setup/installed.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/embed.h"
#include "base/limits.h"
#include "codec/codec.h"
#include "io/process/child.h"

EMBED(installed_py, "src/evidence/setup/installed.py");

/* With -c, Python would import from the working directory first. */
static _Noreturn void become_python(int output)
{
    dup2(output, STDOUT_FILENO);
    standard_stream_release(STDERR_FILENO);
    char *source = xasprintf("import sys; del sys.path[0]\n%.*s",
                             (int)(installed_py_end - installed_py), installed_py);
    execlp("python3", "python3", "-c", source, NULL);
    _exit(EXIT_FAILURE);
}

RankSetup *installed_versions(uint64_t patience, struct arena *arena)
{
    char text[4 * KIB] = "";
    int ends[2] = {-1, -1};
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork_dependent() : -1;
    if (!pid)
        become_python(ends[1]);
    close_pointee(&ends[1]);
    bool has_answered =
        pid > 0 &&
        poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, (int)(patience / MILLISECOND)) == 1 &&
        read(ends[0], text, sizeof text - 1) > 0;
    close_pointee(&ends[0]);
    if (pid > 0)
        kill(pid, SIGKILL);
    struct error ignored;
    RankSetup *setup =
        has_answered ? own_json_parse(OUR_TYPE(rank_setup), text, arena, &ignored) : NULL;
    return setup ? setup : message_new(OUR_TYPE(rank_setup), arena);
}
