/* What both engines take from a System for water exchange: its waters, and the constants of the cheap energy. */
#ifndef HX_ENGINE_WATERS_H
#define HX_ENGINE_WATERS_H

#include "base/build.h"
#include "model/system.h"
#include "physics/water.h"

enum { HX_WATER_ATOMS = 6 };

typedef struct {
    int32_t count;
    int32_t size;      /* the most atoms in one */
    int32_t *atoms;    /* [count][size]: the three with mass, then sites, then -1 */
    int32_t *water_of; /* [atom_count]; -1 for an atom in none */
} hx_waters;

/* The result is kept. */
hx_waters hx_waters_find(hx_build *build, const hx_system *system);

/* The same, in an arena of their own, which the caller frees. */
hx_status hx_waters_open(const hx_system *system, hx_waters *waters, hx_arena **arena, hx_error *error);

hx_water_field hx_water_field_of(const hx_system *system);

#endif
