/* One handler for each request of proto/README.md, and what they share. */
#ifndef HX_NET_HANDLERS_H
#define HX_NET_HANDLERS_H

#include "jobs/job.h"
#include "net/request.h"

/* ---- handle_server.c ---- */

extern const hx_handler hx_handle_hello, hx_handle_status, hx_handle_usage;

/* ---- handle_uploads.c ---- */

extern const hx_handler hx_handle_upload;

/* Hands over the bytes of a complete upload, which is then gone. */
hx_status hx_upload_take(hx_request *request, int64_t id, char **data, size_t *size, hx_error *error);

/* Drops those that were left alone, or all. */
void hx_uploads_sweep(hx_server *server, bool all);

/* ---- handle_systems.c ---- */

extern const hx_handler hx_handle_load_system, hx_handle_free_system, hx_handle_define_states, hx_handle_free_states,
    hx_handle_resident;

typedef struct {
    int station;
    hx_precision precision;
} hx_place;

/* From the fields system, device and precision. Gives the caller a reference to the System. */
hx_status hx_request_place(hx_request *request, bool wants_company, hx_loaded_system **loaded, hx_place *place,
                           hx_error *error);

/* ---- handle_replicas.c and handle_dynamics.c ---- */

extern const hx_handler hx_handle_create_replicas, hx_handle_read_replicas, hx_handle_write_replicas,
    hx_handle_free_replicas;
extern const hx_handler hx_handle_evaluate, hx_handle_energy_matrix, hx_handle_step, hx_handle_minimize,
    hx_handle_exchange, hx_handle_profile;

/* ---- handle_submit.c and handle_jobs.c ---- */

extern const hx_handler hx_handle_submit, hx_handle_watch, hx_handle_jobs, hx_handle_command;

/* Writes, into the map that is open, as much of the job as the user may see. */
void hx_put_job(hx_writer *writer, const hx_job_view *view, const hx_user *user);

void hx_put_positive_or_nil(hx_writer *writer, const char *key, double value);

enum { HX_EVERY_JOB = -1 };

/* Answers those who watch the job. */
void hx_watches_end(hx_server *server, int64_t job);

/* ---- handle_results.c ---- */

extern const hx_handler hx_handle_result, hx_handle_fetch_samples, hx_handle_fetch_frames, hx_handle_fetch_last,
    hx_handle_fetch_input;

/* Writes JSON text as a value, and frees it. */
hx_status hx_put_json_text(hx_writer *writer, const char *key, char *text, hx_error *error);

#endif
