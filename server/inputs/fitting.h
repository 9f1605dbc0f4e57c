/* Giving runs and ladders the System that fits their State and their boxes (model/fit.h). */
#ifndef HX_INPUTS_FITTING_H
#define HX_INPUTS_FITTING_H

#include "inputs/inputs.h"
#include "model/fit.h"

/* ---- On any thread ---- */

/* For a frame's barostat settings, and the box of the coordinates or else of their frame. Either may be absent. */
hx_status hx_fit_to_start(const hx_system *system, const hx_coordinates *start, hx_fit *fit, hx_error *error);

/* Adds `physics`, and any `notes`, to the options that a run stores. False if memory ran out. */
bool hx_fit_put_options(const hx_system *system, const hx_fit *fit, json_t *options);

/* The fit that a stored run began with, from the text of its options, which may be NULL. A run that has no `physics`
 * began with the System as its XML has it. */
hx_status hx_fit_from_options(const hx_system *system, const char *text, size_t size, hx_fit *fit, hx_error *error);

/* ---- On the loop ---- */

/* Exchanges a reference to a System for one to the System with this fit, and makes the ladder's states that one's. */
hx_status hx_fit_adopt(const hx_fit *fit, hx_loaded_system **loaded, hx_ladder *ladder, hx_error *error);

bool hx_system_has_fit(const hx_system *system, const hx_fit *fit);

/* The System that `loaded` was fitted from, or `loaded` itself if it is not fitted. */
hx_loaded_system *hx_system_unfitted(hx_loaded_system *loaded);

/* Finds or makes the variant of an unfitted System that has this fit, and gives the caller a reference. */
hx_status hx_system_find_fitted(hx_loaded_system *origin, const hx_fit *fit, hx_loaded_system **found, hx_error *error);

#endif
