/* One handler for each request of the protocol, and what they share. */
#ifndef HX_NET_HANDLERS_H
#define HX_NET_HANDLERS_H

#include "jobs/jobs.h"
#include "net/request.h"

/* ---- handle_server.c ---- */

extern const hx_handler hx_handle_hello, hx_handle_status, hx_handle_usage;

/* ---- handle_holdings.c ---- */

extern const hx_handler hx_handle_resident, hx_handle_stop;

/* Writes the requests, ladders and users of `status`. */
void hx_put_holdings(hx_request *request);

/* ---- handle_transfers.c ---- */

extern const hx_handler hx_handle_upload, hx_handle_download;

/* Hands over the bytes of a complete upload, which is then gone. */
hx_status hx_upload_take(hx_request *request, int64_t id, char **data, size_t *size, hx_error *error);

/* Makes `data`, which is from malloc, a download for the request's user. Takes `data` only on success. */
hx_status hx_download_offer(hx_request *request, void *data, size_t size, int64_t *id, hx_error *error);

/* Drops a download. An unknown id is ignored. */
void hx_download_withdraw(hx_request *request, int64_t id);

/* Drops the abandoned transfers, or all. */
void hx_transfers_sweep(hx_server *server, bool all);

/* ---- handle_systems.c ---- */

extern const hx_handler hx_handle_load_system, hx_handle_add_velocity_force, hx_handle_read_parameters,
    hx_handle_free_system;

/* Finds the System that the field `system` names. Gives the caller a reference. */
hx_status hx_request_find_system(hx_request *request, hx_loaded_system **loaded, hx_error *error);

/* ---- velocity_fields.c ---- */

/* On any thread: makes the System's XML, with the request's force in it, the request's input xml. */
hx_status hx_request_write_velocity_force(hx_request *request, const hx_loaded_system *loaded, hx_error *error);

/* ---- handle_states.c ---- */

extern const hx_handler hx_handle_define_states, hx_handle_free_states;

/* On any thread: from the fields overrides and override_values. It also charges the request for the states that it is
 * about to build, and for their description. */
hx_status hx_request_read_tables(hx_request *request, const hx_loaded_system *loaded, hx_own_tables *tables,
                                 hx_error *error);
bool hx_request_has_no_tables(const hx_request *request);

typedef struct {
    int device_index;
    hx_precision precision;
} hx_device_choice;

/* Chooses by the fields `device` and `precision`. */
hx_status hx_request_choose_device(hx_request *request, bool prefers_loaded_device, const hx_loaded_system *loaded,
                                   hx_device_choice *choice, hx_error *error);

/* ---- handle_replicas.c and handle_dynamics.c ---- */

extern const hx_handler hx_handle_create_replicas, hx_handle_read_replicas, hx_handle_write_replicas,
    hx_handle_free_replicas;
extern const hx_handler hx_handle_evaluate, hx_handle_energy_matrix, hx_handle_step, hx_handle_minimize,
    hx_handle_exchange, hx_handle_profile;

/* ---- handle_frames.c, handle_moves.c and handle_neighbours.c ---- */

extern const hx_handler hx_handle_evaluate_frames, hx_handle_step_local, hx_handle_exchange_water, hx_handle_search;

/* ---- handle_submit.c and handle_jobs.c ---- */

extern const hx_handler hx_handle_submit, hx_handle_watch, hx_handle_jobs, hx_handle_command;

/* Writes, into the map that is open, as much of the job as the user may see. */
void hx_put_job(hx_writer *writer, const hx_job_view *view, const hx_user *user);

void hx_put_positive_or_nil(hx_writer *writer, const char *key, double value);

enum { HX_EVERY_JOB = -1 };

/* Answers the requests that watch the job. */
void hx_watches_end(hx_server *server, int64_t job);

/* ---- handle_ladder.c ---- */

extern const hx_handler hx_handle_choose_ladder;

/* ---- handle_results.c ---- */

extern const hx_handler hx_handle_result, hx_handle_fetch_samples, hx_handle_fetch_frames, hx_handle_fetch_last,
    hx_handle_fetch_input;

/* ---- handle_surface.c ---- */

extern const hx_handler hx_handle_surface;

/* Writes JSON text as a value, and frees it. */
hx_status hx_put_json_text(hx_writer *writer, const char *key, char *text, hx_error *error);

#endif
