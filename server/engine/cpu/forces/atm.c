/* ATMForce: its inner forces, evaluated in each displaced frame by one set of evaluators. */
#include "engine/atm_energy.h"
#include "engine/cpu/forces/force_kinds.h"

#include <string.h>
#include <sys/param.h>

enum { STATES_AT_ONCE = 256 };

typedef struct {
    const hx_system *system;
    void **evaluators; /* by force; NULL but for the inner ones */
    real3 *positions, *forces[HX_ATM_FRAMES];
    double *scratch;
} hx_cpu_atm;

static void *create_atm(hx_build *build, const hx_system *system, const hx_force *force) {
    (void)force;
    hx_cpu_atm *atm = HX_KEEP(build, 1, hx_cpu_atm);
    *atm = (hx_cpu_atm){
        .system = system,
        .evaluators = HX_KEEP(build, system->force_count, void *),
        .positions = HX_KEEP(build, system->atom_count, real3),
        .forces = {HX_KEEP(build, system->atom_count, real3), HX_KEEP(build, system->atom_count, real3)},
        .scratch = HX_KEEP(build, hx_formula_scratch_size(system->atm->formula), double),
    };
    for (int f = 0; f < system->force_count; f++)
        if (system->forces[f].in_atm)
            atm->evaluators[f] = hx_cpu_force_kinds[system->forces[f].kind]->create(build, system, &system->forces[f]);
    return atm;
}

/* Writes the inner energy of one frame in each of the pass's states, and its forces if the pass wants any. */
static void evaluate_frame(hx_cpu_atm *atm, const hx_pass *outer, int frame, double *energies) {
    const hx_system *system = atm->system;
    hx_atm_displace(system, frame, (const double *)outer->positions, (double *)atm->positions);
    hx_pass pass = hx_pass_begin(atm->positions, outer->box, outer->states, outer->state_count);
    pass.energies = memset(energies, 0, (size_t)pass.state_count * sizeof *energies);
    if (outer->forces)
        pass.forces = memset(atm->forces[frame], 0, (size_t)system->atom_count * sizeof(real3));
    for (int f = 0; f < system->force_count; f++) {
        if (system->forces[f].in_atm) {
            hx_cpu_force_kinds[system->forces[f].kind]->add(atm->evaluators[f], &pass);
            hx_pass_add_state_terms(&pass, f);
        }
    }
}

/* A displacement that follows two atoms hands them the displaced atom's force too. */
static void add_frame_forces(const hx_cpu_atm *atm, int frame, double weight, real3 *forces) {
    const hx_atm_force *force = atm->system->atm;
    const real3 *inner = atm->forces[frame];
    for (int32_t atom = 0; atom < atm->system->atom_count; atom++)
        forces[atom] = hx_add_scaled(forces[atom], inner[atom], weight);
    for (const hx_displaced_atom *moved = force->displaced; moved < force->displaced + force->displaced_count;
         moved++) {
        const hx_displacement *by = &moved->in_frame[frame];
        if (by->origin >= 0) {
            forces[by->destination] = hx_add_scaled(forces[by->destination], inner[moved->atom], weight);
            forces[by->origin] = hx_add_scaled(forces[by->origin], inner[moved->atom], -weight);
        }
    }
}

static void add_in_few_states(hx_cpu_atm *atm, const hx_pass *pass) {
    double energies[HX_ATM_FRAMES][STATES_AT_ONCE], weights[HX_ATM_FRAMES] = {0};
    for (int frame = 0; frame < HX_ATM_FRAMES; frame++)
        evaluate_frame(atm, pass, frame, energies[frame]);
    for (int32_t s = 0; s < pass->state_count; s++)
        pass->energies[s] += hx_atm_energy(atm->system->atm, pass->states[s]->globals,
                                           (const double[]){energies[0][s], energies[1][s]}, weights, atm->scratch);
    for (int frame = 0; pass->forces && frame < HX_ATM_FRAMES; frame++)
        if (weights[frame] != 0) /* the forces of a frame that does not count may be anything */
            add_frame_forces(atm, frame, weights[frame], pass->forces);
}

static void add_atm(void *evaluator, const hx_pass *pass) {
    for (int32_t first = 0; first < pass->state_count; first += STATES_AT_ONCE) {
        hx_pass few = *pass;
        few.states += first;
        few.energies += first;
        few.state_count = MIN(pass->state_count - first, STATES_AT_ONCE);
        add_in_few_states(evaluator, &few);
    }
}

const hx_cpu_force_ops hx_cpu_atm_ops = {create_atm, add_atm};
