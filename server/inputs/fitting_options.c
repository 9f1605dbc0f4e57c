/* A run's fit, as it is stored among its options and shown in its result. Users' databases hold this form. */
#include "inputs/fitting.h"

/* How a client saves a State that OpenMM can go on from: see `physics` in proto/README.md. */
static json_t *barostat_parameters(const hx_barostat *barostat, const hx_fit *fit) {
    const hx_barostat_names *names = &hx_barostat_parameters[barostat->kind];
    if (!names->temperature)
        return json_null();
    json_t *pressures = json_object(), *constants = json_object();
    int failures = 0;
    for (int axis = 0; fit->has_barostat && axis < 3; axis++)
        if (names->pressures[axis] && barostat->scales[axis])
            failures |= json_object_set_new(pressures, names->pressures[axis], json_real(fit->pressure_offsets[axis]));
    if (fit->has_barostat && names->surface_tension)
        failures |= json_object_set_new(constants, names->surface_tension, json_real(fit->surface_tension));
    return json_pack("{ss so so}", "temperature", failures ? NULL : names->temperature, "pressures", pressures,
                     "constants", constants);
}

/* clang-format off */
bool hx_fit_put_options(const hx_system *system, const hx_fit *fit, json_t *options) {
    const int *grid = fit->mesh.grid, *waves = fit->mesh.wave_limits;
    const double *offsets = fit->pressure_offsets;
    json_t *physics = json_pack("{sb s[fff] sf si s[fff] s[iii] s[iii] so}",
                                "barostat", fit->has_barostat,
                                "pressure_offsets", offsets[0], offsets[1], offsets[2],
                                "surface_tension", fit->surface_tension,
                                "centre_of_mass_frequency", fit->centre_of_mass_frequency,
                                "sizing_box", fit->edges[0], fit->edges[1], fit->edges[2],
                                "grid", grid[0], grid[1], grid[2],
                                "wave_limits", waves[0], waves[1], waves[2],
                                "barostat_parameters", barostat_parameters(&system->barostat, fit));
    char note[HX_ERROR_MESSAGE_BYTES];
    return json_object_set_new(options, "physics", physics) == 0 &&
           (!hx_describe_free_centre(system, note) || json_object_set_new(options, "notes", json_pack("[s]", note)) == 0);
}

static bool read_physics(json_t *physics, hx_fit *fit) {
    int *grid = fit->mesh.grid, *waves = fit->mesh.wave_limits;
    double *offsets = fit->pressure_offsets;
    return json_unpack(physics, "{sb s[FFF] sF si s[FFF] s[iii] s[iii]}",
                       "barostat", &fit->has_barostat,
                       "pressure_offsets", &offsets[0], &offsets[1], &offsets[2],
                       "surface_tension", &fit->surface_tension,
                       "centre_of_mass_frequency", &fit->centre_of_mass_frequency,
                       "sizing_box", &fit->edges[0], &fit->edges[1], &fit->edges[2],
                       "grid", &grid[0], &grid[1], &grid[2],
                       "wave_limits", &waves[0], &waves[1], &waves[2]) == 0;
}
/* clang-format on */

hx_status hx_fit_from_options(const hx_system *system, const char *text, size_t size, hx_fit *fit, hx_error *error) {
    *fit = hx_fit_of(system);
    if (!text)
        return HX_OK;
    json_t *options = json_loadb(text, size, 0, NULL);
    json_t *physics = json_object_get(options, "physics");
    const bool is_read = options && (!physics || read_physics(physics, fit));
    json_decref(options);
    return is_read ? HX_OK : hx_fail(error, HX_STORAGE_FAILED, "the stored options cannot be read");
}
