/* Gathers what `run` can see of its command into one piece of evidence, as that changes. */
#pragma once

#include "evidence/proc/proc_watch.h"
#include "evidence/tracker.h"
#include "io/net/remote.h"
#include "shared.h"

struct attachment;
struct watcher;

struct watcher *watcher_new(struct event_base *loop, struct shared *shared,
                            struct attachment *attachment);
void watcher_free(struct watcher *watcher);

/* Starts to take the reports of observers. Returns what keeps them, which the watcher owns. */
struct tracker *watcher_observe(struct watcher *watcher, uint64_t stall_after);

/* Starts to ask the GPUs and links, if there are any. `command` is its first word. */
void watcher_ask_hardware(struct watcher *watcher, const char *command, uint64_t stall_after);

/* Starts to describe the set-up, once the sidecar has said that there are peers to compare with. */
void watcher_describe_setup(struct watcher *watcher, struct remote *sidecar, char *const *words);

/* The runner has woken us: there may be output, a command or a signal. */
void watcher_poll(struct watcher *watcher);

/* The command has ended. Reads the rest of its output, and sends the last evidence. */
void watcher_finish(struct watcher *watcher);

/* NULL until the command has started. */
struct proc_watch *watcher_procs(const struct watcher *watcher);

/* Notes that what follows is our own doing, and ends the command's whole tree. */
void watcher_stop_command(struct watcher *watcher, uint64_t kill_after);

/* The last lines of the command's stderr. */
void watcher_add_tail(const struct watcher *watcher, struct buf *out);

/* Whether a rank has said that its launcher restarts it. */
bool watcher_sees_launcher_restart(const struct watcher *watcher);

/* As of the driver's last answer. It is asked again. */
bool watcher_sees_gpu_memory_held(struct watcher *watcher);
