#include "evidence/setup/setup_watch.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "facts.h"
#include "io/loop/worker.h"

#define LONGEST_FLUSH (200 * MILLISECOND)
#define LONGEST_LOOKUP SECOND

/* The worker's, while it is busy. */
struct survey {
    struct arena arena;
    char *const *words;
    const char *key, *chief_address, *own_address;
    struct text_list variables;
    const RankSetup *rank;
    const Hardware *hardware;
    Setups setups;
};

struct setup_watch {
    struct setup_watch_parts parts;
    struct lookup chief, own;
    struct kept rank, hardware;
    uint32_t rank_number;
    struct timer start;
    struct worker *worker;
    struct survey survey;
    bool is_stale;
};

/* On the worker */

static const char *script_among(char *const *words)
{
    for (; words && *words; words++) {
        const char *ending = strrchr(*words, '.');
        if ((text_equal(ending, ".py") || text_equal(ending, ".sh")) && !strpbrk(*words, " ="))
            return *words;
    }
    return NULL;
}

static Setup *describe(struct survey *survey, const RankSetup *rank)
{
    struct draft draft = {.key = survey->key, .arena = &survey->arena};
    const char *script = script_among(survey->words);
    const char *program = script ? script : survey->words ? survey->words[0] : "";
    struct text_list variables = survey->variables;
    if (rank && rank->n_variables)
        variables = (struct text_list){(const char **)rank->variables, rank->n_variables};
    if (script)
        draft_add_script(&draft, script);
    if (rank && *rank->script)
        draft_add_script(&draft, program = rank->script);
    for (size_t i = 0; rank && i < rank->n_versions; i++)
        draft_add(&draft, rank->versions[i]->name, "%s", rank->versions[i]->version);
    if (survey->hardware)
        draft_add(&draft, "GPUs", "%u x %s", survey->hardware->gpu_count,
                  survey->hardware->gpu_model);
    draft_add_machine(&draft, rank);
    draft_add_network(&draft, survey->chief_address, survey->own_address, &variables);
    draft_add_variables(&draft, &variables);
    return draft_finish(&draft, program);
}

static void take_survey(void *context)
{
    struct survey *survey = &((struct setup_watch *)context)->survey;
    rollcall__v1__setups__init(&survey->setups);
    survey->setups.at_launch = describe(survey, survey->words ? NULL : survey->rank);
    if (survey->words && survey->rank)
        survey->setups.of_rank = describe(survey, survey->rank);
}

/* On the loop */

static void start_survey(void *context);

static void on_survey(void *context)
{
    struct setup_watch *watch = context;
    if (watch->is_stale)
        start_survey(watch);
    else if (watch->parts.on_change)
        watch->parts.on_change(watch->parts.context, &watch->survey.setups);
}

/* A name may lead to several addresses, and programs take the first. */
static const char *first_address(const struct lookup *lookup, struct arena *arena)
{
    return arena_strdup(arena, lookup->count ? lookup->addresses[0] : "");
}

static void start_survey(void *context)
{
    struct setup_watch *watch = context;
    struct survey *survey = &watch->survey;
    if (worker_is_busy(watch->worker) || !watch->is_stale)
        return;
    watch->is_stale = false;
    arena_free(&survey->arena);
    *survey = (struct survey){.words = watch->parts.words};
    struct arena *arena = &survey->arena;
    survey->key = arena_strdup(arena, watch->parts.key);
    survey->chief_address = first_address(&watch->chief, arena);
    survey->own_address = first_address(&watch->own, arena);
    survey->rank = watch->rank.message ? message_copy(watch->rank.message, arena) : NULL;
    survey->hardware =
        watch->hardware.message ? message_copy(watch->hardware.message, arena) : NULL;
    for (char **variable = environ; *variable; variable++)
        text_list_add(&survey->variables, *variable, arena);
    worker_start(watch->worker, take_survey, on_survey, watch);
}

static void note_change(void *context)
{
    struct setup_watch *watch = context;
    watch->is_stale = true;
    /* A check ends once each member has been heard, so its first word must have the addresses. */
    bool awaits_names = !watch->parts.words && (watch->chief.query || watch->own.query);
    timer_start(&watch->start, awaits_names ? LONGEST_LOOKUP : 0);
}

static void look_up_names(struct setup_watch *watch)
{
    if (*watch->chief.host && !watch->chief.count)
        lookup_refresh(&watch->chief);
    if (*watch->chief.host && !watch->own.count)
        lookup_refresh(&watch->own);
    note_change(watch);
}

struct setup_watch *setup_watch_new(const struct setup_watch_parts *parts)
{
    struct event_base *loop = resolver_loop(parts->resolver);
    struct setup_watch *watch = xmalloc(sizeof *watch);
    *watch = (struct setup_watch){*parts, .worker = worker_new(loop)};
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    timer_init(&watch->start, loop, start_survey, watch);
    lookup_init(&watch->chief, parts->resolver, parts->chief_host, note_change, watch);
    lookup_init(&watch->own, parts->resolver, host, note_change, watch);
    look_up_names(watch);
    return watch;
}

void setup_watch_take_rank(struct setup_watch *watch, const RankSetup *setup, uint32_t rank)
{
    if (!watch || (watch->rank.message && rank >= watch->rank_number))
        return;
    kept_set(&watch->rank, setup);
    watch->rank_number = rank;
    look_up_names(watch);
}

void setup_watch_take_hardware(struct setup_watch *watch, const Hardware *hardware)
{
    if (!watch || watch->hardware.message || !hardware || !hardware->gpu_count)
        return;
    kept_set(&watch->hardware, hardware);
    note_change(watch);
}

void setup_watch_flush(struct setup_watch *watch)
{
    if (!watch)
        return;
    start_survey(watch);
    worker_finish(watch->worker, LONGEST_FLUSH);
}

void setup_watch_free(struct setup_watch *watch)
{
    if (!watch)
        return;
    watch->parts.on_change = NULL;
    watch->is_stale = false;
    worker_finish(watch->worker, LONGEST_FLUSH);
    lookup_free(&watch->chief);
    lookup_free(&watch->own);
    timer_free(&watch->start);
    kept_set(&watch->rank, NULL);
    kept_set(&watch->hardware, NULL);
    if (!worker_free(watch->worker))
        return;
    arena_free(&watch->survey.arena);
    free(watch);
}
