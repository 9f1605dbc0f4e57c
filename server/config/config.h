/* The daemon's settings, from its configuration file and command line. docs/server.md lists them. */
#ifndef HX_CONFIG_CONFIG_H
#define HX_CONFIG_CONFIG_H

#include "model/system.h"

enum { HX_MAX_WORKERS = 32, HX_MAX_WORDS = 64, HX_AUTO = -1 };

typedef struct {
    /* Of one request. */
    int64_t message_bytes, atoms, states, expression_bytes, expression_depth;
    /* Of one connection. */
    int64_t unread_bytes;
    /* Of one user. */
    int64_t connections, requests, host_bytes, request_bytes, upload_bytes, systems, ladders, table_bytes, replicas;
    int64_t queued_jobs, running_jobs, disk_bytes;
} hx_limits;

typedef struct {
    const char *name;
    size_t offset;    /* in hx_limits */
    int64_t standard; /* HX_AUTO: it follows the host, and may be set to "auto" */
    int64_t most;
} hx_limit_spec;

/* Ends with a NULL name. */
extern const hx_limit_spec hx_limit_specs[];

int64_t hx_limit_value(const hx_limits *limits, const hx_limit_spec *spec);
int64_t *hx_limit_field(hx_limits *limits, const hx_limit_spec *spec);

/* Refuses `amount` if it is past the limit, by the limit's name. */
#define HX_CHECK_LIMIT(limits, name, amount, error) hx_limit_check(#name, (limits)->name, (double)(amount), error)
hx_status hx_limit_check(const char *name, int64_t limit, double amount, hx_error *error);

hx_model_limits hx_limits_for_model(const hx_limits *limits);

typedef struct {
    int count;
    char *items[HX_MAX_WORDS];
} hx_words;

typedef struct {
    hx_words listen;
    hx_words devices;
    hx_words admins;
    char *data;
    char *cache;
    char *authorized_keys;
    int64_t socket_mode;
    int64_t threads;      /* of each CPU engine; 0: one for each core */
    int64_t device_bytes; /* that each worker may use; 0: it follows the device */
    int64_t total_host_bytes;
    int64_t logged_requests;
    double checkpoint_seconds;
    double step_seconds;
    double hang_seconds;
    double wait_seconds;
    bool is_private;
    bool starts_paused; /* unfinished jobs wait for a `resume` */
    hx_limits limits;
} hx_config;

void hx_config_init(hx_config *config);
void hx_config_close(hx_config *config);

/* The host's memory, or what the daemon's cgroup allows if that is less. */
int64_t hx_host_memory_bytes(void);

/* Settles the limits on memory that are still HX_AUTO. */
void hx_config_fit_to_host(hx_config *config);

typedef enum {
    HX_SETTING_WORDS,
    HX_SETTING_USERS,
    HX_SETTING_PATH,
    HX_SETTING_MODE,
    HX_SETTING_SECONDS,
    HX_SETTING_COUNT,
    HX_SETTING_COUNT_OR_AUTO,
} hx_setting_kind;

/* HX_SETTING_COUNT for a limit, and for a key that hx_config_set would refuse. */
hx_setting_kind hx_config_kind(const char *section, const char *key);

/* Sets one key. A list gains the value as one entry. */
hx_status hx_config_set(hx_config *config, const char *section, const char *key, const char *value, hx_error *error);

/* In config_file.c. An error names the line. */
hx_status hx_config_read(hx_config *config, const char *path, hx_error *error);

hx_status hx_words_add(hx_words *words, const char *word, hx_error *error);
void hx_words_clear(hx_words *words);

#endif
