#include "evidence/secrets.h"

#include <ctype.h>
#include <strings.h>

#include "base/encoding.h"
#include "diagnosis/evidence.h"

#define MASK "***"

/* Shorter values are words such as "true", which would be masked wherever they stand. */
enum { SHORTEST_VALUE = 6, SHORTEST_KEY = 16, MOST_VALUES = 256 };

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-';
}

static bool has_any(const char *name, const char *const *words)
{
    while (*words && !strstr(name, *words))
        words++;
    return *words;
}

static bool ends_in_any(const char *name, const char *const *words)
{
    size_t size = strlen(name);
    while (*words && (size < strlen(*words) || !text_equal(name + size - strlen(*words), *words)))
        words++;
    return *words;
}

enum secrecy { NOT_SECRET, SECRET_IF_LONG, PASSWORD };

static enum secrecy secrecy_of(const char *start, size_t size)
{
    static const char *const pointers[] = {"file", "path", "dir", "name", "url", "error", NULL};
    static const char *const passwords[] = {"password", "passwd", "passphrase", "secret", NULL};
    static const char *const short_passwords[] = {"_pass", "_pwd", NULL};
    static const char *const keys[] = {"token",  "credential", "credentials", "authorization",
                                       "_auth",  "signature",  "_dsn",        "_webhook",
                                       "cookie", "bearer",     "_notify",     NULL};
    static const char *const of_keys[] = {"api",   "access", "private", "auth", "account",
                                          "licen", "crypt",  "sign",    NULL};
    static const char *const of_tokenizers[] = {"pad",  "eos",   "bos",  "unk",  "sep_", "cls",
                                                "mask", "image", "next", "per_", NULL};
    AUTO_FREE char *name = xstrndup(start, size);
    bool is_variable = !name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
    text_to_lower(name);
    if (ends_in_any(name, pointers))
        return NOT_SECRET;
    if (has_any(name, passwords) ||
        (is_variable ? ends_in_any(name, short_passwords) : text_equal(name, "pwd")))
        return PASSWORD;
    bool is_key = ends_in_any(name, (const char *const[]){"key", NULL}) &&
                  (is_variable || has_any(name, of_keys));
    return is_key || text_equal(name, "sig") ||
                   (ends_in_any(name, keys) && (is_variable || !has_any(name, of_tokenizers)))
               ? SECRET_IF_LONG
               : NOT_SECRET;
}

bool name_looks_secret(const char *name)
{
    return secrecy_of(name, strlen(name));
}

void secrets_add(struct secrets *secrets, const char *value)
{
    if (secrets->values.count < MOST_VALUES && !text_list_has(&secrets->values, value))
        text_list_add(&secrets->values, arena_strdup(&secrets->arena, value), &secrets->arena);
}

void secrets_learn(struct secrets *secrets, const char *variable)
{
    const char *equals = strchr(variable, '=');
    if (!equals || strlen(equals + 1) < SHORTEST_VALUE)
        return;
    enum secrecy secrecy = secrecy_of(variable, (size_t)(equals - variable));
    bool is_key_file = secrecy == SECRET_IF_LONG && equals[1] == '/' && strpbrk(equals, "._");
    if (!secrecy || is_key_file)
        return;
    AUTO_BUF struct buf in_url = {0};
    percent_encode(&in_url, equals + 1, "");
    secrets_add(secrets, equals + 1);
    secrets_add(secrets, buf_text(&in_url));
}

/* What is to be masked: it begins so far past where it was looked for, and is so long. */
struct span {
    size_t offset, length;
};

/* A line that was cut may end in the first part of one. */
static struct span known_value(const struct secrets *secrets, const char *at)
{
    size_t longest = 0;
    for (size_t i = 0; i < secrets->values.count; i++) {
        const char *value = secrets->values.items[i];
        size_t same = 0;
        while (value[same] && at[same] == value[same])
            same++;
        bool is_match = !value[same] || (same >= SHORTEST_VALUE && strchr("\n", at[same]));
        longest = is_match && same > longest ? same : longest;
    }
    return (struct span){0, longest};
}

static struct span url_password(const char *at)
{
    if (!text_after(at, "://"))
        return (struct span){0};
    const char *user = at + strlen("://"), *end = user + strcspn(user, " \t\n\"'");
    const char *colon = user + strcspn(user, ":/@");
    /* A password may have a slash or an @ in it, and a port is followed by neither. */
    bool is_port = *colon == ':' && colon[1 + strspn(colon + 1, "0123456789")] == '/';
    const char *sign = memrchr(user, '@', (size_t)(end - user));
    /* A token may stand in the place of the user. */
    if (*colon == '@' && colon - user >= SHORTEST_KEY && colon < end)
        return (struct span){(size_t)(user - at), (size_t)(colon - user)};
    if (!sign || colon >= sign || *colon != ':' || is_port)
        return (struct span){0};
    return (struct span){(size_t)(colon + 1 - at), (size_t)(sign - colon - 1)};
}

/* Some run of its letters and digits is long, and is neither a word nor a number. */
static bool looks_random(const char *value, size_t length, size_t shortest_run)
{
    for (size_t at = 0; at < length; at++) {
        size_t start = at, digits = 0, capitals = 0;
        for (; at < length && isalnum((unsigned char)value[at]); at++) {
            digits += isdigit((unsigned char)value[at]) != 0;
            capitals += isupper((unsigned char)value[at]) != 0;
        }
        if (at - start >= shortest_run && digits < at - start && (digits || capitals > 2))
            return true;
    }
    return false;
}

static struct span known_key(const char *at)
{
    static const char *const prefixes[] = {
        "hf_",  "sk-",    "ghp_", "gho_", "ghs_",  "ghu_",   "AKIA",      "ASIA",
        "AIza", "glpat-", "xox",  "eyJ",  "pypi-", "nvapi-", "wandb_v1_", "github_pat_"};
    if (text_after(at, "PRIVATE KEY-----\n") || text_after(at, "PRIVATE KEY-----\\n")) {
        const char *key = at + strlen("PRIVATE KEY-----"), *end = strstr(key, "-----END");
        return (struct span){(size_t)(key - at), end ? (size_t)(end - key) : strlen(key)};
    }
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const char *rest = text_after(at, prefixes[i]);
        size_t length = 0;
        while (rest && (is_name_character(rest[length]) || (*at == 'e' && rest[length] == '.')))
            length++;
        if (length >= SHORTEST_KEY && looks_random(rest, length, SHORTEST_KEY / 2))
            return (struct span){strlen(prefixes[i]), length};
    }
    return (struct span){0};
}

/* What ties a name to a value. After a loose one, prose may follow as well. */
enum tie { NO_TIE, LOOSE_TIE, FIRM_TIE };

/* As in NAME=value, e["NAME"] = value, name: str = value, "name": value and --name value. */
static enum tie skip_tie(const char *name, const char **at)
{
    size_t closers = strspn(*at, "\\\"']");
    const char *sign = *at + closers;
    sign = text_after(sign, ": str =") ? sign + strlen(": str") : sign;
    sign += text_after(sign, " = ") != NULL;
    bool is_flag = text_after(name, "--");
    if (!*sign || !strchr(closers ? "=:," : "=: ", *sign) || text_after(sign, "=="))
        return NO_TIE;
    *at = sign + 1 + (sign[1] == ' ' && (*sign != '=' || sign[-1] == ' '));
    bool is_firm =
        *sign == '=' || (*sign == ':' ? closers || isupper((unsigned char)name[1]) : is_flag);
    return is_firm ? FIRM_TIE : LOOSE_TIE;
}

static bool is_word(const char *at, size_t size, const char *word)
{
    return size == strlen(word) && strncasecmp(at, word, size) == 0;
}

/* These are secret only where they stand, and only before something that looks it. */
static bool may_lead_to_secret(const char *at, size_t size, bool is_in_query)
{
    return is_word(at, size, "login") || is_word(at, size, "basic") || is_word(at, size, "-u") ||
           (is_in_query && is_word(at, size, "key"));
}

static struct span named_value(const char *at, bool is_in_query)
{
    size_t size = 0;
    while (is_name_character(at[size]))
        size++;
    const char *value = at + size;
    enum tie tie = skip_tie(at, &value);
    enum secrecy secrecy = tie ? secrecy_of(at, size) : NOT_SECRET;
    if (!tie || (!secrecy && !may_lead_to_secret(at, size, is_in_query)))
        return (struct span){0};
    value += strchr("b\\", *value) && *value && (value[1] == '"' || value[1] == '\'');
    bool is_quoted = *value == '"' || *value == '\'';
    const char *ends = is_quoted                             ? (*value == '"' ? "\"\n" : "'\n")
                       : secrecy == PASSWORD && !is_in_query ? " \t\n\"'"
                                                             : " \t\n\"'&,;)";
    value += is_quoted;
    size_t length = strcspn(value, ends);
    bool is_nothing =
        is_word(value, 4, "None") || is_word(value, 4, "True") || is_word(value, 5, "False");
    bool is_secret =
        tie == FIRM_TIE && secrecy
            ? !is_nothing && (secrecy == PASSWORD || length >= SHORTEST_VALUE)
            : looks_random(value, length,
                           secrecy == PASSWORD ? SHORTEST_VALUE : SHORTEST_KEY * 3 / 4);
    return (struct span){(size_t)(value - at), is_secret ? length : 0};
}

char *secrets_mask(const struct secrets *secrets, const char *text, struct arena *arena)
{
    if (!text)
        return NULL;
    AUTO_BUF struct buf out = {0};
    for (const char *at = text; *at;) {
        bool starts_word = is_name_character(*at) && (at == text || !is_name_character(at[-1]));
        struct span span = known_value(secrets, at);
        span = span.length ? span : starts_word ? known_key(at) : url_password(at);
        span =
            span.length || !starts_word ? span : named_value(at, at > text && strchr("?&", at[-1]));
        buf_add(&out, at, span.length ? span.offset : 1);
        buf_puts(&out, span.length ? MASK : "");
        at += span.length ? span.offset + span.length : 1;
    }
    return arena_strdup(arena, buf_text(&out));
}

static void mask_finding(const struct secrets *secrets, Finding *finding, struct arena *arena)
{
    const char *line = TEXT_OR_NULL(finding, line);
    finding->likeness = finding->likeness ? finding->likeness : line_likeness(line);
    SET_TEXT(finding, line, secrets_mask(secrets, line, arena));
    SET_TEXT(finding, output, secrets_mask(secrets, TEXT_OR_NULL(finding, output), arena));
}

void secrets_mask_evidence(const struct secrets *secrets, Evidence *evidence, struct arena *arena)
{
    for (size_t i = 0; i < evidence->n_findings; i++)
        mask_finding(secrets, evidence->findings[i], arena);
    if (evidence->recovered_from)
        mask_finding(secrets, evidence->recovered_from, arena);
    for (size_t i = 0; i < evidence->n_processes; i++) {
        Sample *sample = evidence->processes[i]->sample;
        if (sample)
            SET_TEXT(sample, exception,
                     secrets_mask(secrets, TEXT_OR_NULL(sample, exception), arena));
    }
}
