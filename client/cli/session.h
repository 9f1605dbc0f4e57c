/* hrex's one connection, to a server or to a private daemon, and what a failure or Ctrl-C must undo. */
#ifndef HX_CLI_SESSION_H
#define HX_CLI_SESSION_H

#include "files.h"
#include "input.h"
#include "options.h"

#include <jansson.h>

/* The address of the server, or NULL if the command gets a private daemon. */
const char *hx_server_address(const hx_options *options);

/* Starts a private daemon if it takes one, and returns at once, so that files can be read while it wakes the card. */
void hx_session_begin(const hx_options *options);

/* The same for a command that computes nothing: its private daemon needs no card, so busy ones do not stop it. */
void hx_session_begin_for_records(const hx_options *options);

bool hx_session_is_private(void);

/* Replaces the private daemon by one on this device. */
void hx_session_move_to(const char *device);

/* Where the server or the private daemon listens, once it does. */
const char *hx_session_await_address(void);

/* Connects on first use. */
hrex_client *hx_client(void);

/* False if a private daemon did not end well. Harmless without a session. */
bool hx_session_end(void);

/* A failure or a signal will free this ladder; -1: none. */
void hx_session_hold_ladder(int64_t ladder);

/* A signal will say what becomes of this job, and Ctrl-C will cancel it if it is this command's own; -1: none. */
void hx_session_hold_job(int64_t job, bool own);

/* A failure or a signal will call `drop`. */
void hx_session_hold_staged_files(void (*drop)(void));

/* While this is set, a failure cancels the job that is held. */
void hx_session_cancel_job_on_failure(bool cancel);

/* While this is set, a signal does not cut a request short, so that nothing is left on a server unawares. */
void hx_session_defer_signals(bool defer);

/* Ends the program on failure, naming the file or flag at fault. */
void hx_check(hrex_status status);

/* Like hx_check, but after a broken connection it waits a moment and returns true. For requests that can be repeated.
 */
bool hx_must_repeat(hrex_status status);

/* A call that is checked. Returns the reply. */
hrex_value *hx_ask(hrex_request *request);

/* A request with a `job` field. */
hrex_request *hx_job_request(const char *op, int64_t job);

/* Frees a reply, and returns its fields as an object. */
json_t *hx_reply_to_json(hrex_value *reply);

/* A typed array of a reply, of exactly this size, for the caller to free. */
void *hx_reply_array(const hrex_value *reply, const char *field, size_t bytes);

/* Sleeps, and ends the program if a signal has come. */
void hx_pause_for(double seconds);

/* SYSTEM, STATE, --ladder and --tables. */
typedef struct {
    hx_input system, state, ladder, tables;
} hx_inputs;

hx_inputs hx_inputs_read(const hx_options *options);
void hx_inputs_close(hx_inputs *inputs);

#endif
