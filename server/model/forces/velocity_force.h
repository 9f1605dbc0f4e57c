/* Forces that depend on velocities and on random numbers. They have no energy. docs/methods/velocity-forces.md has
 * the variables of their expressions.
 *
 * One is added to a System's XML, as a <Force type="VelocityForce">, so the result is a System like any other: parsed
 * by hx_system_parse, and named by the hash of its text. hx_context_step advances such a System by velocity Verlet:
 *
 *     v += dt/2 F(x, v, n) / m;    x += dt v;    v += dt/2 F(x, v, n + 1) / m
 *
 * F is the sum of all forces, with the random numbers of step count n. So velocities are of the same instant as the
 * positions, a frame and its step count are all that a replica carries, and hx_dynamics.friction plays no part. A probe
 * gets the first F of the last step. Queries and the minimiser see only the forces that have an energy. */
#ifndef HX_MODEL_FORCES_VELOCITY_FORCE_H
#define HX_MODEL_FORCES_VELOCITY_FORCE_H

#include "model/system.h"

enum { HX_MAX_VELOCITY_FORCES = 8, HX_MAX_VELOCITY_PARAMETERS = 32 }; /* in a System */

/* ---- As a user gives one. An expression that is NULL is zero. ---- */

typedef struct {
    const char *name; /* or NULL */
    /* The force on particle 1 of a pair, which has the lower index; particle 2 gets the opposite. It is `pair`, plus
     * `radial` times the unit vector from 2 to 1. */
    const char *radial;
    const char *pair[3];
    double cutoff;           /* nm; needed with `radial` or `pair` */
    bool periodic;           /* separations are minimum-image, and the System becomes periodic */
    const char *body[3];     /* the force on each particle by itself */
    const char *definitions; /* "a = ...; b = ...", which follow each expression; or NULL */
    bool thermostat;         /* the user vouches that it keeps the Boltzmann distribution of the System's energy */
    int parameter_count;
    const char *const *parameter_names;
    int32_t particle_count;          /* with parameters, it must be the System's atom count */
    const double *const *parameters; /* [parameter_count][particle_count] */
    int global_count;
    const hx_global *globals; /* they join the System's, all of which the expressions may read */
} hx_velocity_force_text;

/* Writes a System's XML with one more force, for the caller to free; a NUL follows it. It takes about as long as
 * parsing. hx_system_parse finds what is wrong with the force, and refuses constraints, virtual sites and barostats. */
hx_status hx_velocity_force_add(const char *xml, size_t size, const hx_velocity_force_text *force, char **result,
                                size_t *result_size, hx_error *error);

/* ---- As the engines run it: the sum of all that a System has ---- */

typedef struct {
    /* Or NULL. Its three outputs are a force; kernels/physics/velocity_force.h lays out its measures. */
    const hx_formula *formula;
    uint32_t draws; /* a bit for each draw of random numbers that it reads */
} hx_velocity_term;

typedef struct hx_velocity_force {
    bool thermostat; /* every part was declared one */
    bool periodic;
    double cutoff; /* the longest */
    hx_velocity_term pair, body;
    int part_count;
    int parameter_count;
    double *parameters; /* [atom_count][parameter_count] */
} hx_velocity_force;

/* Refuses a System with a velocity force that was not declared a thermostat: its replicas follow no Boltzmann
 * distribution, so exchanges and free energies would mean nothing. `what` starts the message, as in "an exchange". */
hx_status hx_system_check_equilibrium(const hx_system *system, const char *what, hx_error *error);

#endif
