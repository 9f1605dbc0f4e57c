/* The record, in SQLite: jobs, their inputs, samples and checkpoints, and a log of requests. docs/database.md describes
 * the tables. Each call is one transaction, and blocks: one thread at a time uses a store, and never the loop's.
 * What fails its checksum when it is read gives HX_DAMAGED. */
#ifndef HX_STORE_STORE_H
#define HX_STORE_STORE_H

#include "sampling/run.h"
#include "sampling/warnings.h"

typedef struct hx_store hx_store;

/* Creates the database, or brings an older one up to date. An exclusive store needs no shared memory, so works on NFS,
 * but no other program can read it while it is open. On a file system without locks every store is exclusive, and it
 * is for the caller to keep other daemons out. */
hx_status hx_store_open(const char *path, bool exclusive, hx_store **store, hx_error *error);
void hx_store_close(hx_store *store);

/* On any thread: a store for the calls that only read, which holds up no other. It sees the database as it was at its
 * first call, and the write-ahead log grows until it is returned. */
hx_status hx_store_borrow_reader(hx_store *store, hx_store **reader, hx_error *error);
void hx_store_return_reader(hx_store *store, hx_store *reader);

/* Call it about once a second. It does a little of what deleting jobs has left to do. */
void hx_store_tidy(hx_store *store);

/* ---- Jobs ---- */

enum { HX_LABEL_BYTES = 256, HX_HASH_BYTES = 65, HX_WORD_BYTES = 32, HX_MODEL_BYTES = 96 };

typedef enum {
    HX_JOB_QUEUED,
    HX_JOB_RUNNING,
    HX_JOB_PAUSED,
    HX_JOB_DONE,
    HX_JOB_FAILED,
    HX_JOB_CANCELLED
} hx_job_status;

const char *hx_job_status_name(hx_job_status status);

static inline bool hx_job_status_is_final(hx_job_status status) {
    return status >= HX_JOB_DONE;
}

/* Where the time of one step of one replica went, as the mean over the steps that a run has profiled. */
typedef struct {
    int64_t steps;
    double microseconds[HX_PHASES];
} hx_step_timings;

/* A row of `jobs`, with its rows of `step_timings` and `counters`. Empty text, and a clock time of 0, are stored as
 * NULL. */
typedef struct {
    int64_t id;
    char owner[HX_LABEL_BYTES];
    char name[HX_LABEL_BYTES];
    char key[HX_LABEL_BYTES];
    char fingerprint[HX_HASH_BYTES]; /* jobs/identity.h explains these two */
    char identity[HX_HASH_BYTES];
    hx_job_status status;
    char error_code[HX_WORD_BYTES];
    char error_message[HX_ERROR_MESSAGE_BYTES];
    double submitted, started, finished;

    char system[HX_HASH_BYTES];
    int64_t atoms, periodic, degrees_of_freedom, replicas, state_count;
    int64_t hidden_replicas; /* the most that it may have besides, in hidden states and in switches */
    char wanted_device[HX_WORD_BYTES];
    char precision[HX_WORD_BYTES];
    char device[HX_WORD_BYTES];
    char model[HX_MODEL_BYTES];

    double timestep, friction, constraint_tolerance, minimize_tolerance;
    int64_t seed, minimize_evaluations, steps_per_iteration, equilibration_iterations, iterations, frame_interval;
    int64_t max_retries;
    double until_error;       /* kJ/mol; 0: it has no target, and the next two are 0 */
    int64_t least_iterations; /* before it may stop at its target */
    int64_t stage_iterations; /* after which the error is next looked at */
    int64_t frame_atoms;      /* how many a frame has; the input of that name lists them, unless it has all */

    char phase[HX_WORD_BYTES];
    int64_t steps, samples, frames, retries;
    char digest[HX_DIGEST_BYTES];
    double preparation_seconds, minimization_seconds, equilibration_seconds, sampling_seconds, exchange_seconds;
    double scouting_seconds, storage_seconds, device_seconds;
    hx_step_timings step_timings;
    hx_counters counters;
    int64_t replica_bytes;
    int64_t fixed_bytes, sample_bytes; /* on disk: estimates for its inputs and checkpoints, and for each sample */
    int64_t suspect_until;             /* it runs alone until it is past this step; 0: it is no suspect */
    int64_t strikes;                   /* device failures while it was alone */
} hx_job_record;

/* What it has stored if it is final, and otherwise what it will have. */
double hx_job_disk_bytes(const hx_job_record *record);

typedef struct {
    const char *name;
    const char *hash;
    const void *data;
    size_t size;
} hx_stored_input;

typedef struct {
    int64_t jobs;      /* unfinished */
    double disk_bytes; /* of all jobs */
} hx_holdings;

/* Sets record->id. `states` is JSON. An input that other jobs share is mended if it is damaged. */
hx_status hx_store_add_job(hx_store *store, hx_job_record *record, const char *states, const hx_stored_input *inputs,
                           int input_count, hx_error *error);

/* These two work on a full disk, from a reserve. */
hx_status hx_store_update_job(hx_store *store, const hx_job_record *record, hx_error *error);
hx_status hx_store_delete_job(hx_store *store, int64_t job, hx_error *error);

/* Both give HX_NOT_FOUND if there is none. */
hx_status hx_store_read_job(hx_store *store, int64_t job, hx_job_record *record, hx_error *error);
hx_status hx_store_find_job(hx_store *store, const char *owner, const char *key, hx_job_record *record,
                            hx_error *error);

/* The newest job that has not failed, with the owner and the name of `like`, and its fingerprint or its identity; or,
 * of those without an identity, with the old fingerprint. HX_NOT_FOUND if there is none. */
hx_status hx_store_find_run(hx_store *store, const hx_job_record *like, const char *old_fingerprint,
                            hx_job_record *record, hx_error *error);

/* The newest `count` below the id `before`, of one owner or, for NULL, of all. The caller frees `records`. */
hx_status hx_store_list_jobs(hx_store *store, const char *owner, int64_t before, int64_t count, hx_job_record **records,
                             size_t *found, hx_error *error);

/* Oldest first. */
hx_status hx_store_unfinished_jobs(hx_store *store, hx_job_record **records, size_t *found, hx_error *error);

hx_status hx_store_holdings(hx_store *store, const char *owner, hx_holdings *holdings, hx_error *error);

/* The length of the JSON, without reading it. */
size_t hx_store_states_size(hx_store *store, int64_t job);

/* The caller frees the JSON. This also checks the job's settings, and its list of inputs. */
hx_status hx_store_read_states(hx_store *store, int64_t job, char **states, hx_error *error);

typedef struct {
    char *data; /* the caller frees it */
    size_t size;
    size_t total; /* of the whole, of which this is a piece */
} hx_piece;

/* Reads up to `size` bytes from `start`. HX_NOT_FOUND if the job has no such input. */
hx_status hx_store_read_input(hx_store *store, int64_t job, const char *name, size_t start, size_t size,
                              hx_piece *piece, hx_error *error);

/* Whether jobs have an input with this hash whose stored copy no longer matches it. */
bool hx_store_input_is_damaged(hx_store *store, const char *hash);

/* If jobs have an input with this hash, puts right whatever differs from `data`. */
hx_status hx_store_mend_input(hx_store *store, const char *hash, const void *data, size_t size, hx_error *error);

/* ---- What a run yields ---- */

/* Adds the output to the job, advances the record's counts of samples, frames and retries, and saves the record. The
 * last two checkpoints are kept. On failure nothing is stored, and the record is as it was. */
hx_status hx_store_commit_output(hx_store *store, hx_job_record *record, const hx_run_output *output, hx_error *error);

/* Reads the newest checkpoint that is whole. Damaged ones are counted and dropped, with all that was stored after the
 * one before, and the record is wound back to match. If none is left, checkpoint->portable is NULL. */
hx_status hx_store_recover(hx_store *store, hx_job_record *record, hx_checkpoint *checkpoint, int *damaged,
                           hx_error *error);

/* Unpacks the newest checkpoint, which stays valid until the next call on the store. HX_CONFLICT if there is none. */
hx_status hx_store_read_last(hx_store *store, int64_t job, const hx_saved_run **saved, hx_error *error);

/* Frees what hx_store_read_last keeps for its next call, in readers too. */
void hx_store_forget_last(hx_store *store);

/* The range must lie within the record's counts. Samples come with their named series. The caller closes the results,
 * even on failure. */
hx_status hx_store_read_samples(hx_store *store, const hx_job_record *record, int64_t start, int64_t count,
                                hx_samples *samples, hx_error *error);
hx_status hx_store_read_frames(hx_store *store, const hx_job_record *record, int32_t track, int64_t start,
                               int64_t count, hx_frames *frames, hx_error *error);

/* All of one of hx_run_output's findings. HX_NOT_FOUND if the job has none of this name. */
hx_status hx_store_read_finding(hx_store *store, int64_t job, const char *name, hx_piece *piece, hx_error *error);

/* A JSON list, which the caller frees. */
hx_status hx_store_read_retries(hx_store *store, int64_t job, char **retries, hx_error *error);

/* Adds those of the run, in the order in which they were first given. */
hx_status hx_store_read_warnings(hx_store *store, int64_t job, hx_warnings *warnings, hx_error *error);

typedef struct {
    char *json;      /* all but the overlap matrix, which as JSON would take ten times the memory */
    double *overlap; /* [state_count][state_count] */
} hx_stored_estimate;

void hx_stored_estimate_close(hx_stored_estimate *estimate);

/* Of all the record's samples. estimate->json is NULL if none is kept, or if it is damaged. */
hx_status hx_store_read_estimate(hx_store *store, const hx_job_record *record, hx_stored_estimate *estimate,
                                 hx_error *error);
hx_status hx_store_keep_estimate(hx_store *store, const hx_job_record *record, const hx_stored_estimate *estimate,
                                 hx_error *error);

/* ---- Requests and usage ---- */

/* Its strings must outlive it. */
typedef struct {
    const char *owner;
    const char *op;
    const char *device; /* or NULL */
    char system[HX_HASH_BYTES];
    int32_t replicas;
    hx_status outcome;
    double received; /* clock time */
    double seconds;
    double device_seconds;
    double counted_seconds; /* of device_seconds, that earlier records of this request have added to the usage */
    bool is_unfinished;     /* it only adds to the usage, and gets no row */
} hx_request_record;

/* Adds them to the log and to the usage, and trims the log to its newest `keep` rows. */
hx_status hx_store_log_requests(hx_store *store, const hx_request_record *requests, size_t count, int64_t keep,
                                hx_error *error);

/* A JSON list of user, device, device_seconds and requests, which the caller frees. A NULL user means all. */
hx_status hx_store_read_usage(hx_store *store, const char *user, double since, char **usage, hx_error *error);

#endif
