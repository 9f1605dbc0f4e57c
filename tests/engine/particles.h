/* Systems of plain particles, for the tests that make their own fixtures. */
#ifndef HX_TESTS_ENGINE_PARTICLES_H
#define HX_TESTS_ENGINE_PARTICLES_H

#include "model/forces/velocity_force.h"
#include "suite.h"

typedef struct {
    int32_t count;
    hx_box box;
    const double *masses; /* NULL: all are 1 */
    const char *forces;   /* the XML of the ordinary ones, or NULL */
    int velocity_force_count;
    const hx_velocity_force_text *velocity_forces;
    const char *constraints; /* their XML, or NULL */
} particle_recipe;

/* It has no states, and starts at rest, spread at random over the box. */
fixture *make_particles(const particle_recipe *recipe);

/* The globals are in the System's order. */
void add_particle_state(fixture *f, double temperature, const double *globals);

/* Ends the test too, since its contexts must close first. */
void free_particles(fixture *f);

/* Within the unit cube, from a sequence that depends on `seed` alone. */
real3 random_fractions(uint32_t seed, int32_t index);

/* By trying every image that could be the nearest. `box` may be NULL. */
real3 shortest_separation(const hx_box *box, real3 from, real3 to);

#endif
