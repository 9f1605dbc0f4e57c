/* What Systems, ladders and runs take of the host's memory, for their users' budgets. */
#ifndef HX_SERVICE_FOOTPRINT_H
#define HX_SERVICE_FOOTPRINT_H

#include "service/systems.h"

/* What parsing a System's or a State's XML takes while it lasts, apart from its expressions. */
double hx_xml_parsing_bytes(size_t xml_size);

/* So many states, with their own tables. */
double hx_ladder_bytes(const hx_system *system, int32_t state_count);

/* Their description, as the protocol gives it or the store keeps it. */
double hx_ladder_text_bytes(const hx_system *system, int32_t state_count);

/* ---- Runs ---- */

/* A run hands its samples and frames to the store once it has gathered so many bytes, however recent its last
 * checkpoint is. */
double hx_run_gathering_bytes(const hx_job_record *record);

/* A run on a device: its checkpoints, and what it gathers. Not its ladder or its System. */
double hx_run_bytes(const hx_job_record *record);

/* Refuses a run that its user's whole budget could not hold. */
hx_status hx_run_check_bytes(const hx_user *user, const hx_job_record *record, const hx_system *system,
                             hx_error *error);

/* On the loop: whether a queued job may start. Its owner's further runs leave room for requests. */
bool hx_user_has_room_for_run(const hx_user *user, const hx_job_record *record);

/* ---- Systems ---- */

/* On the loop. A user pays for a System once, however many of their holds, ladders and jobs need it; and for a
 * variant's origin too. Each call that succeeds needs its hx_user_release_system, while the System still exists. To
 * make room, it drops the user's least recently used holds. With a NULL `error` it charges even past the limit, and
 * fails only if memory ran out. */
hx_status hx_user_charge_system(hx_user *user, const hx_loaded_system *loaded, hx_error *error);

/* Does nothing for NULL. */
void hx_user_release_system(hx_user *user, const hx_loaded_system *loaded);

#endif
