#include "evidence/hardware/hardware_watch.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/embed.h"
#include "codec/codec.h"
#include "io/loop/timer.h"
#include "io/process/child.h"

EMBED(monitor_py, "src/evidence/hardware/monitor.py");

struct hardware_watch {
    struct bufferevent *channel;
    pid_t pid;
    struct kept hardware;
    struct timer silence;
    uint64_t patience;
    bool is_driver_silent, has_ended;
    void (*on_change)(void *context, bool is_urgent);
    void *context;
};

static bool has_hardware(void)
{
    glob_t ports;
    bool is_found = glob("/sys/class/infiniband/*", 0, NULL, &ports) == 0 ||
                    access("/dev/nvidiactl", F_OK) == 0;
    globfree(&ports);
    /* Some runtimes show a GPU only through its libraries. */
    AUTO_FREE char *folders = xstrdup(getenv("LD_LIBRARY_PATH"));
    for (char *rest = folders, *folder; !is_found && (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *library = xasprintf("%s/libnvidia-ml.so.1", folder);
        is_found = access(library, F_OK) == 0;
    }
    return is_found;
}

/* A static binary cannot load NVML, and every job that has a GPU has a Python that can. */
static _Noreturn void become_monitor(int channel, const char *command)
{
    setsid();
    dup2(channel, STDIN_FILENO);
    dup2(channel, STDOUT_FILENO);
    close_all_but((int[]){STDIN_FILENO, STDOUT_FILENO}, 2);
    char *source = xstrndup(monitor_py, (size_t)(monitor_py_end - monitor_py));
    const char *slash = strrchr(command, '/');
    char *beside = xasprintf("%.*spython3", slash ? (int)(slash + 1 - command) : 0, command);
    const char *const pythons[] = {beside, "python3", "python"};
    for (size_t i = 0; i < COUNT_OF(pythons); i++)
        execlp(pythons[i], pythons[i], "-I", "-S", "-c", source, "rollcall-hardware", NULL);
    _exit(EXIT_FAILURE);
}

static void on_silence(void *context)
{
    struct hardware_watch *watch = context;
    watch->is_driver_silent = watch->hardware.message != NULL;
    watch->on_change(watch->context, true);
}

static void on_lines(struct bufferevent *channel, void *context)
{
    struct hardware_watch *watch = context;
    for (char *line;
         (line = evbuffer_readln(bufferevent_get_input(channel), NULL, EVBUFFER_EOL_LF));
         free(line)) {
        AUTO_ARENA struct arena arena = {0};
        struct error ignored;
        const Hardware *hardware =
            *line ? own_json_parse(OUR_TYPE(hardware), line, &arena, &ignored) : NULL;
        if (hardware || watch->is_driver_silent)
            watch->on_change(watch->context, true);
        if (hardware) {
            kept_set(&watch->hardware, hardware);
        } else {
            watch->is_driver_silent = false;
            timer_start(&watch->silence, watch->patience);
        }
    }
}

static void on_end(UNUSED struct bufferevent *channel, UNUSED short what, void *context)
{
    struct hardware_watch *watch = context;
    timer_stop(&watch->silence);
    waitpid(watch->pid, NULL, WNOHANG);
    watch->has_ended = true;
    watch->on_change(watch->context, false);
}

struct hardware_watch *hardware_watch_new(struct event_base *loop, const char *command,
                                          uint64_t patience,
                                          void (*on_change)(void *context, bool is_urgent),
                                          void *context)
{
    int ends[2];
    if (!has_hardware() || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    /* The monitor of the attempt before a restart has ended by now. */
    waitpid(-1, NULL, WNOHANG);
    pid_t pid = fork();
    if (!pid)
        become_monitor(ends[1], command);
    close(ends[1]);
    evutil_make_socket_nonblocking(ends[0]);
    struct hardware_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct hardware_watch){
        must(bufferevent_socket_new(loop, ends[0], BEV_OPT_CLOSE_ON_FREE)), pid,
        .patience = patience, .on_change = on_change, .context = context};
    timer_init(&watch->silence, loop, on_silence, watch);
    bufferevent_setcb(watch->channel, on_lines, NULL, on_end, watch);
    bufferevent_enable(watch->channel, EV_READ);
    return watch;
}

void hardware_watch_free(struct hardware_watch *watch)
{
    if (!watch)
        return;
    bufferevent_free(watch->channel);
    timer_free(&watch->silence);
    kept_set(&watch->hardware, NULL);
    free(watch);
}

void hardware_watch_refresh(struct hardware_watch *watch)
{
    if (watch)
        send(bufferevent_getfd(watch->channel), "?", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

Hardware *hardware_watch_describe(const struct hardware_watch *watch, struct arena *arena)
{
    if (!watch || (!watch->hardware.message && !watch->has_ended))
        return NULL;
    Hardware *hardware = watch->hardware.message ? message_copy(watch->hardware.message, arena)
                                                 : message_new(OUR_TYPE(hardware), arena);
    hardware->is_driver_silent = watch->is_driver_silent;
    hardware->is_unwatched = watch->has_ended;
    return hardware;
}
