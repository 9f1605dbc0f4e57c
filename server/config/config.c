#include "config/config.h"

#include "config/typed_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <uv.h>

#define MIB (INT64_C(1) << 20)
#define GIB (INT64_C(1) << 30)
#define LIMIT(name, standard, most)                                                                                    \
    { #name, offsetof(hx_limits, name), standard, most }
#define SETTING(name, kind, most)                                                                                      \
    { #name, HX_SETTING_##kind, offsetof(hx_config, name), most }

const hx_limit_spec hx_limit_specs[] = {
    LIMIT(message_bytes, 256 * MIB, GIB),
    LIMIT(atoms, 4000000, 80000000),
    LIMIT(states, 2048, 65535),
    LIMIT(expression_bytes, 0, 16 * MIB), /* this default and the next are the model's */
    LIMIT(expression_depth, 0, 2000),
    LIMIT(unread_bytes, 512 * MIB, INT64_MAX / 4),
    LIMIT(connections, 2048, INT32_MAX),
    LIMIT(requests, 8192, INT32_MAX),
    LIMIT(host_bytes, HX_AUTO, INT64_MAX / 4),
    LIMIT(request_bytes, 8 * GIB, INT64_MAX / 4),
    LIMIT(upload_bytes, 4 * GIB, INT64_MAX / 4),
    LIMIT(systems, 64, INT32_MAX),
    LIMIT(ladders, 1024, INT32_MAX),
    LIMIT(table_bytes, 4 * GIB, INT64_MAX / 4),
    LIMIT(replicas, 8192, 65535),
    LIMIT(queued_jobs, 10000, INT32_MAX),
    LIMIT(running_jobs, 16, INT32_MAX),
    LIMIT(disk_bytes, HX_AUTO, INT64_MAX / 4),
    {0},
};

typedef struct {
    const char *name;
    hx_setting_kind kind;
    size_t offset; /* in hx_config */
    int64_t most;  /* of a count */
} server_setting;

static const server_setting server_settings[] = {
    {"listen", HX_SETTING_WORDS, offsetof(hx_config, listen), 0},
    {"device", HX_SETTING_WORDS, offsetof(hx_config, devices), 0},
    SETTING(admins, USERS, 0),
    SETTING(data, PATH, 0),
    SETTING(cache, PATH, 0),
    SETTING(authorized_keys, PATH, 0),
    SETTING(socket_mode, MODE, 0),
    SETTING(threads, COUNT, 4096),
    SETTING(device_bytes, COUNT, INT64_MAX / 4),
    SETTING(total_host_bytes, COUNT_OR_AUTO, INT64_MAX / 4),
    SETTING(logged_requests, COUNT, INT64_MAX / 4),
    SETTING(checkpoint_seconds, SECONDS, 0),
    SETTING(step_seconds, SECONDS, 0),
    SETTING(hang_seconds, SECONDS, 0),
    SETTING(wait_seconds, SECONDS, 0),
    {0},
};

int64_t hx_limit_value(const hx_limits *limits, const hx_limit_spec *spec) {
    return *(const int64_t *)((const char *)limits + spec->offset);
}

int64_t *hx_limit_field(hx_limits *limits, const hx_limit_spec *spec) {
    return (int64_t *)((char *)limits + spec->offset);
}

hx_status hx_limit_check(const char *name, int64_t limit, double amount, hx_error *error) {
    if (amount <= (double)limit)
        return HX_OK;
    return hx_fail(error, HX_LIMIT_EXCEEDED, "this needs %.0f, past the server's limit %s = %" PRId64, amount, name,
                   limit);
}

hx_model_limits hx_limits_for_model(const hx_limits *limits) {
    hx_model_limits model = hx_default_model_limits;
    model.atoms = (int32_t)limits->atoms;
    model.states = (int32_t)limits->states;
    model.expression_bytes = (size_t)limits->expression_bytes;
    model.expression_depth = (int)limits->expression_depth;
    return model;
}

hx_status hx_words_add(hx_words *words, const char *word, hx_error *error) {
    if (words->count == HX_MAX_WORDS)
        return hx_fail(error, HX_BAD_INPUT, "a list has at most %d entries", HX_MAX_WORDS);
    words->items[words->count] = strdup(word);
    if (!words->items[words->count])
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a setting");
    words->count++;
    return HX_OK;
}

void hx_words_clear(hx_words *words) {
    while (words->count > 0)
        free(words->items[--words->count]);
}

void hx_config_init(hx_config *config) {
    *config = (hx_config){.socket_mode = 0666,
                          .total_host_bytes = HX_AUTO,
                          .logged_requests = 1000000,
                          .checkpoint_seconds = 5,
                          .step_seconds = 2,
                          .hang_seconds = 30,
                          .wait_seconds = 600};
    for (const hx_limit_spec *spec = hx_limit_specs; spec->name; spec++)
        *hx_limit_field(&config->limits, spec) = spec->standard;
    config->limits.expression_bytes = (int64_t)hx_default_model_limits.expression_bytes;
    config->limits.expression_depth = hx_default_model_limits.expression_depth;
}

int64_t hx_host_memory_bytes(void) {
    const uint64_t allowed = uv_get_constrained_memory(); /* 0: unknown */
    return (int64_t)MIN(uv_get_total_memory(), allowed ? allowed : UINT64_MAX);
}

/* The last quarter is for what no budget counts: the engines, the driver, SQLite and the messages in transit. */
void hx_config_fit_to_host(hx_config *config) {
    const int64_t quarter = hx_host_memory_bytes() / 4;
    int64_t *each = &config->limits.host_bytes;
    if (config->total_host_bytes == HX_AUTO)
        config->total_host_bytes = MAX(3 * quarter, *each);
    if (*each == HX_AUTO)
        *each = config->is_private ? config->total_host_bytes : MAX(1, config->total_host_bytes / 3);
}

void hx_config_close(hx_config *config) {
    hx_words_clear(&config->listen);
    hx_words_clear(&config->devices);
    hx_words_clear(&config->admins);
    free(config->data);
    free(config->cache);
    free(config->authorized_keys);
}

static hx_status add_user(hx_words *users, const char *name, hx_error *error) {
    HX_TRY(hx_user_name_check(name, error));
    return hx_words_add(users, name, error);
}

static hx_status set_path(char **path, const char *value, hx_error *error) {
    if (!*value)
        return hx_fail(error, HX_BAD_INPUT, "the path is empty");
    free(*path);
    *path = strdup(value);
    return *path ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a setting");
}

static hx_status set_count(int64_t *count, const char *value, int64_t least, int64_t most, hx_error *error) {
    static const char suffixes[] = "KMGT";
    char *end = NULL;
    const int64_t number = strtoll(value, &end, 10);
    const char *suffix = end > value && *end ? strchr(suffixes, *end) : NULL;
    const int64_t unit = suffix ? INT64_C(1) << (10 * (suffix - suffixes + 1)) : 1;
    if (end == value || end[suffix != NULL] != '\0' || number < least || number > most / unit)
        return hx_fail(error, HX_BAD_INPUT,
                       "'%s' must be a whole number from %" PRId64 " to %" PRId64 ", perhaps with K, M, G or T", value,
                       least, most);
    *count = number * unit;
    return HX_OK;
}

static hx_status set_count_or_auto(int64_t *count, const char *value, int64_t most, hx_error *error) {
    *count = HX_AUTO;
    return strcmp(value, "auto") == 0 ? HX_OK : set_count(count, value, 1, most, error);
}

static hx_status set_mode(int64_t *mode, const char *value, hx_error *error) {
    char *end = NULL;
    *mode = strtol(value, &end, 8);
    if (end == value || *end || *mode < 0 || *mode > 0777)
        return hx_fail(error, HX_BAD_INPUT, "'%s' must be an octal mode, such as 0660", value);
    return HX_OK;
}

static hx_status set_seconds(double *seconds, const char *value, hx_error *error) {
    char *end = NULL;
    *seconds = strtod(value, &end);
    if (*end || !isfinite(*seconds) || *seconds <= 0)
        return hx_fail(error, HX_BAD_INPUT, "'%s' must be a positive number of seconds", value);
    return HX_OK;
}

static const server_setting *find_server_setting(const char *key) {
    for (const server_setting *setting = server_settings; setting->name; setting++)
        if (strcmp(key, setting->name) == 0)
            return setting;
    return NULL;
}

hx_setting_kind hx_config_kind(const char *section, const char *key) {
    const server_setting *setting = strcmp(section, "server") == 0 ? find_server_setting(key) : NULL;
    return setting ? setting->kind : HX_SETTING_COUNT;
}

static hx_status set_server(hx_config *config, const char *key, const char *value, hx_error *error) {
    const server_setting *setting = find_server_setting(key);
    if (!setting)
        return hx_fail(error, HX_BAD_INPUT, "[server] has no such setting");
    void *field = (char *)config + setting->offset;
    switch (setting->kind) {
    case HX_SETTING_WORDS:
        return hx_words_add(field, value, error);
    case HX_SETTING_USERS:
        return add_user(field, value, error);
    case HX_SETTING_PATH:
        return set_path(field, value, error);
    case HX_SETTING_MODE:
        return set_mode(field, value, error);
    case HX_SETTING_SECONDS:
        return set_seconds(field, value, error);
    case HX_SETTING_COUNT_OR_AUTO:
        return set_count_or_auto(field, value, setting->most, error);
    default:
        return set_count(field, value, 0, setting->most, error);
    }
}

static hx_status set_limit(hx_limits *limits, const char *key, const char *value, hx_error *error) {
    for (const hx_limit_spec *spec = hx_limit_specs; spec->name; spec++)
        if (strcmp(key, spec->name) == 0)
            return spec->standard == HX_AUTO ? set_count_or_auto(hx_limit_field(limits, spec), value, spec->most, error)
                                             : set_count(hx_limit_field(limits, spec), value, 1, spec->most, error);
    return hx_fail(error, HX_BAD_INPUT, "[limits] has no such setting");
}

hx_status hx_config_set(hx_config *config, const char *section, const char *key, const char *value, hx_error *error) {
    hx_status status = HX_OK;
    if (strcmp(section, "server") == 0)
        status = set_server(config, key, value, error);
    else if (strcmp(section, "limits") == 0)
        status = set_limit(&config->limits, key, value, error);
    else
        status = hx_fail(error, HX_BAD_INPUT, "a setting belongs under [server] or [limits]");
    return status == HX_OK ? HX_OK : hx_error_prefix(error, "%s", key);
}
