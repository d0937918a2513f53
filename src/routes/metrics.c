/* /metrics. Every label's values come from a fixed list, or from a bounded choice of runs. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/limits.h"
#include "collector_metrics.h"
#include "exposition.h"
#include "handler.h"
#include "roster/membership/membership.h"
#include "runs/history.h"
#include "runs/origin.h"
#include "runs/render.h"
#include "runs/storage/follow.h"
#include "runs/storage/state_dir.h"
#include "runs/timings.h"

enum { MOST_RUNS_LABELLED = 20 };

struct labelled_run {
    const struct run *run;
    const Progress *progress; /* NULL if there is none */
};

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / 1e9;
}

static void add_totals(struct exposition *out, const struct store *store)
{
    size_t attempts[ATTEMPT_STATUS(ABORTED) + 1] = {0}, alive = 0;
    for (size_t i = 0; i < store->by_age.count; i++) {
        const struct part_list *list = &store->by_age.items[i]->parts[PART_ATTEMPT];
        for (size_t j = 0; j < list->count; j++) {
            attempts[list->items[j]->status]++;
            alive += list->items[j]->alive;
        }
    }
    metric_family(out, "runs", "Runs, by status.");
    for (int status = 1; status < RUN_STATUSES; status++)
        metric_sample(out, (double)store->runs_in_status[status], "status",
                      status_name(PART_RUN, status), NULL);
    metric_family(out, "attempts", "Attempts, by status.");
    for (int status = 1; status < (int)COUNT_OF(attempts); status++)
        metric_sample(out, (double)attempts[status], "status", status_name(PART_ATTEMPT, status),
                      NULL);
    metric_single(out, "workers_alive", (double)alive, "Workers that are ALIVE.");
    metric_single(out, "state_bytes", (double)store->charged_bytes,
                  "What counts against --max-state.");
    metric_single(out, "state_limit_bytes", (double)store->max_charged_bytes, "--max-state.");
    metric_single(out, "runs_evicted_total", (double)store->evictions,
                  "Ended runs that retention removed.");
    metric_single(out, "serializations_total", (double)render_count(),
                  "Records written out as JSON, not served from a cache.");
}

/* The newest live runs, then the newest ended ones. A collector's come and go too fast. */
static size_t choose_runs(const struct store *store, struct labelled_run *chosen,
                          struct arena *arena)
{
    size_t count = 0;
    for (int ended = 0; ended < 2; ended++) {
        for (size_t i = store->by_age.count; i-- > 0 && count < MOST_RUNS_LABELLED;) {
            const struct run *run = store->by_age.items[i];
            const struct part *record = run_part(run, PART_RUN);
            const struct part *progress = run_part(run, PART_PROGRESS);
            if (record && record->status && !run_is_pushed(run) && part_has_ended(record) == ended)
                chosen[count++] =
                    (struct labelled_run){run, progress ? part_unpack(progress, arena) : NULL};
        }
    }
    return count;
}

static void add_statuses(struct exposition *out, const struct labelled_run *runs, size_t count)
{
    metric_family(out, "run_status", "1 for each run's present status.");
    for (size_t i = 0; i < count; i++)
        metric_sample(out, 1, "run", runs[i].run->id, "status",
                      status_name(PART_RUN, run_part(runs[i].run, PART_RUN)->status), NULL);
    metric_family(out, "run_attempts", "Attempts of each run.");
    for (size_t i = 0; i < count; i++)
        metric_sample(out, (double)runs[i].run->parts[PART_ATTEMPT].count, "run", runs[i].run->id,
                      NULL);
    metric_family(out, "run_status_seconds", "Time that each run has spent in each live status.");
    for (size_t i = 0; i < count; i++) {
        uint64_t spent[RUN_STATUSES] = {0};
        history_time_in_status(runs[i].run, clock_wall(), spent);
        for (int status = 1; !status_is_final(PART_RUN, status); status++)
            metric_sample(out, seconds(spent[status]), "run", runs[i].run->id, "status",
                          status_name(PART_RUN, status), NULL);
    }
}

static void add_progress(struct exposition *out, const struct labelled_run *runs, size_t count)
{
    static const char *const families[][2] = {
        {"run_step", "The last step reported."},
        {"run_target_step", "The step at which the run will be done."},
        {"run_progress_ratio", "How much is done, from 0 to 1."},
        {"run_steps_per_second", "The recent rate."},
        {"run_remaining_seconds", "Time left at that rate."},
        {"run_progress_age_seconds", "Time since a live run last reported progress."},
    };
    uint64_t now = clock_wall();
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        metric_family(out, families[family][0], families[family][1]);
        for (size_t i = 0; i < count; i++) {
            const Progress *p = runs[i].progress;
            if (!p)
                continue;
            bool is_live = !part_has_ended(run_part(runs[i].run, PART_RUN));
            const struct {
                bool is_known;
                double value;
            } figures[COUNT_OF(families)] = {
                {HAS(p, step), (double)p->step},
                {HAS(p, total_steps), (double)p->total_steps},
                {HAS(p, percent), p->percent / 100},
                {is_live && HAS(p, steps_per_second), p->steps_per_second},
                {is_live && HAS(p, seconds_left), p->seconds_left},
                {is_live, now > p->updated_ns ? seconds(now - p->updated_ns) : 0},
            };
            if (figures[family].is_known)
                metric_sample(out, figures[family].value, "run", runs[i].run->id, NULL);
        }
    }
}

static void add_goodput(struct exposition *out, const struct labelled_run *runs, size_t count)
{
    static const char *const reasons[LOSSES] = {"start_up", "stalled", "restarting",
                                                "repeated_steps"};
    struct goodput all[MOST_RUNS_LABELLED];
    for (size_t i = 0; i < count; i++)
        all[i] = run_goodput(runs[i].run, clock_wall(), NULL);
    metric_family(out, "run_goodput_ratio",
                  "The share of its time that went into steps that were kept.");
    for (size_t i = 0; i < count; i++)
        if (all[i].has_steps && all[i].wall)
            metric_sample(out, (double)all[i].productive / (double)all[i].wall, "run",
                          runs[i].run->id, NULL);
    metric_family(out, "run_lost_seconds", "Where the rest of its time went.");
    for (size_t i = 0; i < count; i++)
        for (enum loss loss = 0; all[i].has_attempts && loss < LOSSES; loss++)
            if (all[i].has_steps || loss == LOST_STALLED || loss == LOST_RESTARTING)
                metric_sample(out, seconds(all[i].lost[loss]), "run", runs[i].run->id, "reason",
                              reasons[loss], NULL);
    metric_family(out, "run_gpu_hours_lost", "That time, for all of its GPUs.");
    for (size_t i = 0; i < count; i++)
        if (all[i].gpus)
            metric_sample(out, gpu_hours_of(goodput_lost(&all[i]), all[i].gpus), "run",
                          runs[i].run->id, NULL);
}

static void add_roster(struct exposition *out, const struct membership *membership,
                       const struct roster *roster)
{
    bool is_chief = !membership_placement(membership)->rank;
    metric_single(out, "roster_expected_members", (double)roster->expected,
                  "Members that the job has.");
    metric_family(out, "roster_members", "Members, by state.");
    for (enum member_state state = 0; state < MEMBER_STATES; state++)
        metric_sample(out, (double)roster->counts[state], "state", member_state_names[state], NULL);
    metric_single(out, "roster_missing_members",
                  (double)(roster->expected - roster_count_here(roster)),
                  "Members that are neither present nor finished.");
    metric_single(out, "roster_complete", roster_is_complete(roster), "1 if no member is missing.");
    metric_single(out, "roster_is_chief", is_chief, "1 on the chief.");
    metric_single(out, "roster_chief_reachable", !membership_view(membership).chief_error,
                  "1 if the last check-in was accepted.");
    if (roster->first_failure.rank != NO_RANK)
        metric_single(out, "roster_first_failure_rank", (double)roster->first_failure.rank,
                      "The rank that failed first.");
    long slowest = is_chief ? roster->straggler : NO_RANK;
    if (slowest != NO_RANK)
        metric_single(out, "roster_slowest_rank", (double)slowest,
                      "The member whose rank holds the others up.");
}

static void add_enum_sample(struct exposition *out, const char *label,
                            const ProtobufCEnumDescriptor *type, int value, bool is_set)
{
    AUTO_ARENA struct arena arena = {0};
    const char *name = enum_word(type, value, &arena);
    if (name)
        metric_sample(out, is_set, label, name, NULL);
}

static void add_diagnosis(struct exposition *out, struct membership *membership)
{
    struct error ignored;
    const Diagnosis *diagnosis = membership_diagnosis(membership, &ignored);
    if (!diagnosis)
        return;
    metric_family(out, "diagnosis_state", "1 for the job's present state.");
    for (int state = DIAGNOSIS_STATE(STARTING); state <= DIAGNOSIS_STATE(FINISHED); state++)
        add_enum_sample(out, "state", OUR_TYPE(diagnosis__state), state,
                        state == (int)diagnosis->state);
    metric_family(out, "diagnosis_cause", "1 for the kind of the cause, while there is one.");
    if (diagnosis->cause)
        add_enum_sample(out, "kind", OUR_TYPE(kind), (int)diagnosis->cause->kind, true);
    metric_family(out, "diagnosis_cause_rank", "The rank that is the cause, while there is one.");
    if (diagnosis->cause && HAS(diagnosis->cause, rank))
        metric_sample(out, diagnosis->cause->rank, NULL);
}

/* The roster's series and the diagnosis's have the same labels, because alerts join them. */
static void add_job(struct exposition *out, struct membership *membership)
{
    struct error ignored;
    const struct roster *roster = membership_roster(membership, &ignored);
    if (roster) {
        out->job = roster->job;
        add_roster(out, membership, roster);
    }
    add_diagnosis(out, membership);
    out->job = NULL;
}

static void add_storage(struct exposition *out, const struct route_context *context)
{
    struct follow_counts followed = {0};
    if (context->follower) {
        followed = *follower_counts(context->follower);
        metric_single(out, "follow_lines_total", (double)followed.lines,
                      "Events read from --follow.");
        metric_single(out, "follow_bad_lines_total", (double)followed.bad_lines,
                      "Lines of --follow that were skipped.");
    }
    metric_single(out, "import_skipped_fields_total",
                  (double)(context->skipped_fields + followed.skipped_fields),
                  "Fields of a newer schema that an import or a followed log held.");
    if (!context->state_dir)
        return;
    state_dir_inspect(context->state_dir);
    struct state_dir_counts counts = state_dir_counts(context->state_dir);
    metric_single(out, "storage_writable", !state_dir_problem(context->state_dir),
                  "1 unless writes to --state-dir are failing.");
    metric_single(out, "storage_write_failures_total", (double)counts.refused_writes,
                  "Writes refused because of the disk.");
    metric_single(out, "storage_damaged_files", (double)counts.damaged_files,
                  "Damaged files that were set aside in --state-dir.");
    metric_single(out, "storage_rewrites_total", (double)counts.rewrites,
                  "Times that the database was lost or damaged, and written anew from memory.");
}

static void add_requests(struct exposition *out, const struct http_stats *stats)
{
    metric_family(out, "http_requests_total", "Requests answered, by route and class of status.");
    struct route_table all = routes_all();
    for (size_t row = 0; row <= all.count; row++) {
        const struct route *route = row < all.count ? &all.routes[row] : NULL;
        for (int hundreds = 0; hundreds < STATUS_CLASSES; hundreds++)
            if (stats->answers[row][hundreds])
                metric_sample(out, (double)stats->answers[row][hundreds], "method",
                              route ? route->method : "other", "route",
                              route ? route->pattern : "other", "code",
                              (char[]){(char)('0' + hundreds), 'x', 'x', '\0'}, NULL);
    }
    metric_single(out, "http_connections", (double)stats->connections, "Open connections.");
    metric_single(out, "http_held_requests", (double)stats->held, "Requests being held.");
    metric_single(out, "http_connections_evicted_total", (double)stats->evicted,
                  "Silent connections closed to make room for new ones.");
}

static void add_process(struct exposition *out, uint64_t started_ns)
{
    metric_family(out, "build_info", "1, with the version.");
    metric_sample(out, 1, "version", ROLLCALL_VERSION, NULL);
    metric_single(out, "process_start_time_seconds", seconds(started_ns),
                  "When the sidecar started.");
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    metric_single(out, "process_cpu_seconds_total",
                  (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                      (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
                  "CPU time used.");

    AUTO_BUF struct buf pages = {0};
    struct error ignored;
    if (file_read("/proc/self/statm", KIB, &pages, &ignored))
        metric_single(out, "process_resident_memory_bytes",
                      strtod(strchrnul(buf_text(&pages), ' '), NULL) * (double)getpagesize(),
                      "Resident memory.");
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    double count = -3; /* ".", "..", and this very listing */
    while (readdir(descriptors))
        count++;
    closedir(descriptors);
    metric_single(out, "process_open_fds", count, "Open file descriptors.");
}

static bool get_metrics(struct http_request *request, UNUSED struct error *err)
{
    const struct route_context *context = context_of(request);
    struct labelled_run runs[MOST_RUNS_LABELLED];
    size_t count = choose_runs(context->store, runs, &request->arena);
    struct exposition out = {0};
    add_totals(&out, context->store);
    add_statuses(&out, runs, count);
    add_progress(&out, runs, count);
    add_goodput(&out, runs, count);
    add_job(&out, context->membership);
    fleet_metrics_add(&out, context);
    add_storage(&out, context);
    add_requests(&out, http_server_stats(context->server));
    add_process(&out, context->started_ns);
    return http_reply(request, 200, "text/plain; version=0.0.4; charset=utf-8", &out.text);
}

static const struct route routes[] = {
    READ("/metrics", PUBLIC, NULL, get_metrics, NULL),
};

const struct route_table metric_routes = {routes, COUNT_OF(routes)};
