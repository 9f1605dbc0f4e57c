#include "model/fit.h"

#include "model/overrides.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

_Static_assert(sizeof(hx_fit) == 7 * sizeof(double) + 8 * sizeof(int), "a fit has no padding");

/* Boxes are alike if no edge has changed by more than these factors. A mesh is only finer in a smaller box. */
static const double most_shrinking = 0.75, most_stretch = 1.1;

/* An Ewald sum's error grows exponentially with the box, and PME's as the fifth power. */
static const double most_ewald_stretch = 1.05;

/* Sizing boxes have edges from a coarse scale, so that jobs with similar boxes share a context. */
enum { EDGES_PER_DOUBLING = 16 };

static const hx_nonbonded_force *mesh_force(const hx_system *system) {
    const hx_nonbonded_force *force =
        system->nonbonded_index >= 0 ? &system->forces[system->nonbonded_index].nonbonded : NULL;
    return force && force->method == HX_PME ? force : NULL;
}

static const hx_nonbonded_force *unpinned_mesh_force(const hx_system *system) {
    const hx_nonbonded_force *force = mesh_force(system);
    return force && force->ewald_tolerance > 0 ? force : NULL;
}

hx_fit hx_fit_of(const hx_system *system) {
    hx_fit fit = {
        .surface_tension = system->barostat.surface_tension,
        .has_barostat = system->barostat.kind != HX_BAROSTAT_NONE,
        .centre_of_mass_frequency = system->centre_of_mass_frequency,
    };
    memcpy(fit.pressure_offsets, system->barostat.pressure_offsets, sizeof fit.pressure_offsets);
    hx_longest_edges(&system->sizing_box, 1, fit.edges);
    if (mesh_force(system))
        fit.mesh = hx_mesh_size_of(mesh_force(system));
    return fit;
}

hx_fit hx_fit_for(const hx_system *system, const hx_frame *frame) {
    const hx_barostat barostat =
        hx_barostat_acts(&system->barostat) ? hx_frame_barostat(frame, system) : (hx_barostat){0};
    hx_fit fit = hx_fit_of(system);
    fit.has_barostat = barostat.kind != HX_BAROSTAT_NONE;
    fit.surface_tension = barostat.surface_tension;
    memcpy(fit.pressure_offsets, barostat.pressure_offsets, sizeof fit.pressure_offsets);
    if (system->tie_to_space)
        fit.centre_of_mass_frequency = 0;
    return fit;
}

bool hx_describe_free_centre(const hx_system *system, char text[HX_ERROR_MESSAGE_BYTES]) {
    return system->tie_to_space && system->centre_of_mass_frequency > 0 &&
           snprintf(text, HX_ERROR_MESSAGE_BYTES,
                    "the centre of mass is left free: %s ties the system to space, so its CMMotionRemover would bias "
                    "the sampling, and is ignored",
                    system->tie_to_space) > 0;
}

int64_t hx_fit_degrees_of_freedom(const hx_system *system, const hx_fit *fit) {
    hx_system fitted = *system;
    fitted.centre_of_mass_frequency = fit->centre_of_mass_frequency;
    return hx_system_degrees_of_freedom(&fitted);
}

/* ---- Boxes ---- */

void hx_longest_edges(const void *boxes, size_t count, double edges[3]) {
    edges[0] = edges[1] = edges[2] = 0;
    for (size_t i = 0; i < count; i++) {
        hx_box box;
        memcpy(&box, (const char *)boxes + i * sizeof box, sizeof box);
        for (int axis = 0; axis < 3; axis++)
            if (isfinite(box.vectors[axis][axis]))
                edges[axis] = fmax(edges[axis], fabs(box.vectors[axis][axis]));
    }
}

double hx_mesh_stretch(const hx_system *system) {
    return mesh_force(system) && mesh_force(system)->is_ewald_sum ? most_ewald_stretch : most_stretch;
}

static bool suffices(const hx_system *system, const hx_mesh_size *mesh, const double edges[3], double stretch) {
    if (!unpinned_mesh_force(system))
        return true;
    const double smaller[3] = {edges[0] / stretch, edges[1] / stretch, edges[2] / stretch};
    const hx_mesh_size needed = hx_mesh_size_for(mesh_force(system), smaller);
    for (int axis = 0; axis < 3; axis++)
        if (needed.grid[axis] > mesh->grid[axis] || needed.wave_limits[axis] > mesh->wave_limits[axis])
            return false;
    return true;
}

bool hx_mesh_suffices(const hx_system *system, const double edges[3], double stretch) {
    const hx_fit fit = hx_fit_of(system);
    return suffices(system, &fit.mesh, edges, stretch);
}

static bool suits(const hx_system *system, const hx_fit *fit, const double edges[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (edges[axis] < most_shrinking * fit->edges[axis] || edges[axis] > most_stretch * fit->edges[axis])
            return false;
    return suffices(system, &fit->mesh, edges, hx_mesh_stretch(system));
}

hx_status hx_fit_to_edges(const hx_system *system, const double edges[3], hx_fit *fit, hx_error *error) {
    if (!system->periodic || suits(system, fit, edges))
        return HX_OK;
    const hx_fit written = hx_fit_of(system->unfitted ? system->unfitted : system);
    fit->mesh = written.mesh;
    memcpy(fit->edges, written.edges, sizeof fit->edges);
    if (suits(system, fit, edges))
        return HX_OK;
    for (int axis = 0; axis < 3; axis++)
        fit->edges[axis] = exp2(round(EDGES_PER_DOUBLING * log2(edges[axis])) / EDGES_PER_DOUBLING);
    if (!unpinned_mesh_force(system))
        return HX_OK;
    fit->mesh = hx_mesh_size_for(mesh_force(system), edges);
    return hx_mesh_size_check(&fit->mesh, error) == HX_OK
               ? HX_OK
               : hx_error_prefix(error, "in a box of %g by %g by %g nm", edges[0], edges[1], edges[2]);
}

/* ---- Fitted Systems ---- */

typedef struct {
    const hx_system *system;
    const hx_fit *fit;
    hx_system *fitted;
} request;

static void make_fitted(hx_build *build, void *argument) {
    request *job = argument;
    const hx_fit *fit = job->fit;
    hx_system *fitted = job->fitted = hx_system_copy(build, job->system);
    fitted->unfitted = job->system;
    fitted->centre_of_mass_frequency = fit->centre_of_mass_frequency;
    if (!fit->has_barostat)
        fitted->barostat = (hx_barostat){0};
    fitted->barostat.surface_tension = fit->surface_tension;
    memcpy(fitted->barostat.pressure_offsets, fit->pressure_offsets, sizeof fit->pressure_offsets);
    fitted->sizing_box = (hx_box){{{fit->edges[0], 0, 0}, {0, fit->edges[1], 0}, {0, 0, fit->edges[2]}}};
    if (!mesh_force(fitted))
        return;
    hx_nonbonded_force *force = &fitted->forces[fitted->nonbonded_index].nonbonded;
    hx_mesh_resize(force, &fit->mesh);
    hx_dispersion_mesh_resize(&force->dispersion_mesh, fit->edges);
    hx_error error;
    if (hx_dispersion_mesh_check(&force->dispersion_mesh, &error) != HX_OK)
        hx_build_fail(build, error.status, "%s", error.message);
}

hx_status hx_system_fit(const hx_system *system, const hx_fit *fit, hx_system **fitted, hx_error *error) {
    request job = {system, fit, NULL};
    hx_arena *arena;
    *fitted = NULL;
    HX_TRY(hx_build_run(make_fitted, &job, &arena, error));
    job.fitted->arena = arena;
    *fitted = job.fitted;
    return HX_OK;
}
