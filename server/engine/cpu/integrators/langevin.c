#include "engine/cpu/integrators/langevin.h"

#include "engine/cpu/integrators/barostat.h"

#include <string.h>

/* In kJ/mol/nm: far beyond any force that a step could survive. */
static const double LARGEST_FORCE = 2147483648.0;

static bool is_due(int64_t step, int frequency) {
    return frequency > 0 && step % frequency == 0;
}

/* Writes the trial velocities. */
static bool kick(hx_cpu_workspace *workspace, hx_cpu_replica *replica, bool stops_drift) {
    const hx_system *system = workspace->system;
    const real3 drift = stops_drift ? hx_cpu_mean_velocity(system, replica->velocities) : hx_real3(0, 0, 0);
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        workspace->trial_velocities[atom] = replica->velocities[atom];
        if (workspace->inverse_masses[atom] == 0 || workspace->frozen[atom])
            continue;
        if (hx_fire_size(workspace->forces[atom]) >= LARGEST_FORCE)
            return hx_cpu_fault(replica, HX_BLOWN_UP, atom);
        workspace->trial_velocities[atom] =
            hx_add_scaled(hx_sub(replica->velocities[atom], drift), workspace->forces[atom],
                          replica->dynamics.timestep * workspace->inverse_masses[atom]);
    }
    hx_cpu_constrain_velocities(workspace->constraints, replica->positions, replica->dynamics.constraint_tolerance,
                                workspace->trial_velocities);
    return true;
}

/* Half a step of drift, the thermostat, and the other half. Writes the moves. */
static void drift(hx_cpu_workspace *workspace, const hx_cpu_replica *replica) {
    const hx_dynamics *dynamics = &replica->dynamics;
    const double kept = exp(-dynamics->friction * dynamics->timestep);
    const double variance = (1 - kept * kept) * HX_BOLTZMANN * replica->state->temperature;
    for (int32_t atom = 0; atom < workspace->system->atom_count; atom++) {
        const double inverse_mass = workspace->frozen[atom] ? 0 : workspace->inverse_masses[atom];
        const real3 before = workspace->trial_velocities[atom];
        real3 after = before;
        if (inverse_mass > 0 && kept < 1) {
            const real3 noise = hx_gaussian3(hx_random(dynamics->seed, dynamics->stream, replica->frame->step,
                                                       (uint32_t)atom, HX_RANDOM_THERMOSTAT, dynamics->retry));
            after = hx_add_scaled(hx_scale(before, kept), noise, sqrt(variance * inverse_mass));
        }
        workspace->moves[atom] = hx_scale(hx_add(before, after), inverse_mass > 0 ? dynamics->timestep / 2 : 0);
        workspace->trial_velocities[atom] = after;
    }
}

void hx_cpu_integrate(hx_cpu_workspace *workspace, hx_cpu_replica *replica, bool stops_drift) {
    if (!kick(workspace, replica, stops_drift))
        return;
    drift(workspace, replica);
    if (hx_cpu_make_moves(workspace, replica, replica->dynamics.constraint_tolerance, 1 / replica->dynamics.timestep))
        replica->frame->step++;
}

static void take_step(hx_cpu_workspace *workspace, hx_cpu_replica *replica, hx_step_probe *probe) {
    hx_cpu_frame *frame = replica->frame;
    const hx_barostat *barostat = &workspace->system->barostat;
    const double energy = hx_cpu_forces_evaluate(workspace->potential, replica->positions, &frame->box, replica->state,
                                                 workspace->forces, NULL);
    if (barostat->kind != HX_BAROSTAT_NONE && frame->step > 0 && is_due(frame->step, barostat->frequency) &&
        !hx_cpu_move_volume(workspace, replica, energy))
        return;
    if (probe)
        hx_cpu_fill_probe(workspace->system, replica, workspace->forces, probe);
    hx_cpu_integrate(workspace, replica, is_due(frame->step, workspace->system->centre_of_mass_frequency));
}

void hx_cpu_step(hx_cpu_workspace *workspace, hx_cpu_replica *replica, int32_t steps, hx_step_probe *probe) {
    for (int32_t left = steps; left > 0 && replica->fault == HX_OK; left--)
        take_step(workspace, replica, left == 1 ? probe : NULL);
}
