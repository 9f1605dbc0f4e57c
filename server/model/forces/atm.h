/* ATMForce, of the alchemical transfer method: a formula in u0 and u1, which are the energies of its inner forces in
 * two displaced copies of the frame.
 *
 * The inner forces stand in system->forces, after those of the XML's own list, and are marked `in_atm`. They therefore
 * have tables, terms in a state and a cost as any force has. A System has at most one ATMForce. */
#ifndef HX_MODEL_FORCES_ATM_H
#define HX_MODEL_FORCES_ATM_H

#include "model/system.h"

enum { HX_ATM_FRAMES = 2 };

/* In one frame, an atom is moved by `fixed`, or else by the vector from the atom `origin` to the atom `destination`.
 * That vector is never wrapped. */
typedef struct {
    double fixed[3];
    int32_t origin, destination; /* both -1 if the displacement is fixed */
} hx_displacement;

typedef struct {
    int32_t atom;
    hx_displacement in_frame[HX_ATM_FRAMES];
} hx_displaced_atom;

typedef struct hx_atm_force {
    int force;                 /* its index in system->forces */
    const hx_formula *formula; /* its measures are u0 and u1 */
    /* Its derivatives stay the same when u0 and u1 change alike, so forces need no energy that the frames share. */
    bool follows_difference;
    int32_t displaced_count;
    hx_displaced_atom *displaced; /* ascending; every atom that either frame moves */
} hx_atm_force;

static inline bool hx_displacements_equal(const hx_displacement *a, const hx_displacement *b) {
    return a->origin == b->origin && a->destination == b->destination && a->fixed[0] == b->fixed[0] &&
           a->fixed[1] == b->fixed[1] && a->fixed[2] == b->fixed[2];
}

/* Whether two atoms are as far apart in both displaced frames as they are in the replica's. */
bool hx_atm_moves_alike(const hx_atm_force *atm, int32_t a, int32_t b);

/* Writes one displaced frame. Both arrays are [atom_count][3]. */
void hx_atm_displace(const hx_system *system, int frame, const double *positions, double *displaced);

/* Fails if the System has an ATMForce. `method` starts the message, as in "local MD". */
hx_status hx_refuse_atm(const hx_system *system, const char *method, hx_error *error);

#endif
