/* What Systems, ladders and runs take of the host's memory, for their users' budgets. */
#ifndef HX_SERVICE_FOOTPRINT_H
#define HX_SERVICE_FOOTPRINT_H

#include "service/service.h"

/* What parsing a System's or a State's XML takes while it lasts, apart from its expressions. */
double hx_xml_parsing_bytes(size_t xml_size);

/* The bytes of so many states, with their own tables. */
double hx_ladder_bytes(const hx_system *system, int32_t state_count);

/* The bytes of those states' description, as the protocol gives it or the store keeps it. */
double hx_ladder_text_bytes(const hx_system *system, int32_t state_count);

/* ---- Runs ---- */

/* A run hands its samples and frames to the store once it has gathered so many bytes, however recent its last
 * checkpoint is. */
double hx_run_gathering_bytes(const hx_job_record *record);

/* A run on a device: its checkpoints, and what it gathers. Not its ladder or its System. */
double hx_run_bytes(const hx_job_record *record);

/* Refuses a run that its user's whole budget could not hold. */
hx_status hx_run_check_bytes(const hx_user *user, const hx_job_record *record, const hx_system *system,
                             int32_t state_count, hx_error *error);

/* On the loop: whether a queued job may start. Its owner's further runs leave room for requests. */
bool hx_user_has_room_for_run(const hx_user *user, const hx_job_record *record);

#endif
