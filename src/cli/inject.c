#include "inject/inject.h"

#include <unistd.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "cli.h"
#include "cli/sidecar/sidecar.h"
#include "io/net/url.h"

static bool check_text(const char *flag, const char *text, struct error *err)
{
    return !text || text_is_plain(text) ||
           fail(err, ERR_MALFORMED, "--%s: expected UTF-8 text without control characters", flag);
}

static bool check_secret_name(const char *flag, const char *name, struct error *err)
{
    return !name || !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789.-")] ||
           fail(err, ERR_MALFORMED,
                "--%s: expected a Secret's name, of lower-case letters, digits, dots and hyphens",
                flag);
}

static bool check_passed_flag(const char *name, const char *value, struct error *err)
{
    if (strstr(name, "token"))
        return fail(err, ERR_MALFORMED,
                    "--%s: a pod gets its tokens from Secrets; see --token-secret and "
                    "--collector-secret",
                    name);
    if (text_equal(name, "notify"))
        return fail(err, ERR_MALFORMED, "--notify: the URL is a secret; see --notify-secret");
    if (text_equal(name, "namespace"))
        return fail(err, ERR_MALFORMED,
                    "--namespace: give this to kubectl; what inject adds goes where its job goes");
    return check_text(name, value, err);
}

static bool take_passed_flags(struct options *options, struct inject_config *config,
                              struct error *err)
{
    struct passed_flag *flags = arena_array(&options->arena, option_count, sizeof *flags);
    config->flags = flags;
    for (size_t i = 0; i < option_count; i++) {
        const char *name = option_table[i].name, *value = options->passed[i];
        if (!value)
            continue;
        if (!check_passed_flag(name, value, err))
            return false;
        /* `run` writes the report, since the job's volumes are in its container. Both linger. */
        bool is_runs_own = option_table[i].group & FOR_RUN || text_equal(name, "report");
        flags[config->flag_count++] =
            (struct passed_flag){name, value, .is_for_sidecar = !is_runs_own,
                                 .is_for_run = is_runs_own || text_equal(name, "linger")};
    }
    return true;
}

/* A pod only logs a wrong collector, and nobody would read that. */
static bool check_as_pods_would(const struct options *options, struct error *err)
{
    const char *collector = options->config.collector;
    if (collector && !url_parse(collector, &(struct url){0}, err))
        return fail_within(err, "--collector: ");
    return sidecar_check_config(&options->config, err) && run_check_options(options, err);
}

static bool read_manifests(struct options *options, struct manifest *manifests, struct error *err)
{
    size_t total = 0;
    for (size_t i = 0; i < options->operands.count; i++) {
        const char *path = options->operands.items[i];
        bool is_stdin = text_equal(path, "-");
        const char *name = is_stdin ? "standard input" : path;
        AUTO_BUF struct buf text = {0};
        if (is_stdin ? !file_read_from(STDIN_FILENO, name, MAX_MANIFEST_BYTES, &text, err)
                     : !file_read(path, MAX_MANIFEST_BYTES, &text, err))
            return false;
        total += text.size;
        if (total > MAX_MANIFEST_BYTES)
            return fail(err, ERR_TOO_LARGE, "the files are longer than %d bytes together",
                        MAX_MANIFEST_BYTES);
        char *kept = arena_alloc(&options->arena, text.size + 1);
        manifests[i] = (struct manifest){name, memcpy(kept, buf_text(&text), text.size), text.size};
    }
    return true;
}

int inject_main(struct options *options)
{
    struct inject_config config = {.image = options->image,
                                   .token_secret = options->token_secret,
                                   .collector_secret = options->collector_secret,
                                   .notify_secret = options->notify_secret,
                                   .adds_service = options->add_service,
                                   .containers = options->containers.items,
                                   .container_count = options->containers.count};
    size_t count = options->operands.count;
    struct manifest *manifests = arena_array(&options->arena, count, sizeof *manifests);
    AUTO_BUF struct buf out = {0};
    AUTO_BUF struct buf notes = {0};
    struct error err;
    if (!check_text("image", config.image, &err) ||
        !check_secret_name("token-secret", config.token_secret, &err) ||
        !check_secret_name("collector-secret", config.collector_secret, &err) ||
        !check_secret_name("notify-secret", config.notify_secret, &err) ||
        !take_passed_flags(options, &config, &err) || !check_as_pods_would(options, &err) ||
        !read_manifests(options, manifests, &err) ||
        !inject_manifests(manifests, count, &config, &out, &notes, &err))
        return exit_with(&err);
    print_error_lines(buf_text(&notes));
    return print_and_exit(&out);
}
