/* Questions about a System that has been read. */
#include "model/system.h"

#include <string.h>

const hx_barostat_names hx_barostat_parameters[] = {
    [HX_BAROSTAT_ISOTROPIC] = {"MonteCarloTemperature", {"MonteCarloPressure"}, NULL},
    [HX_BAROSTAT_ANISOTROPIC] = {"AnisotropicMonteCarloTemperature",
                                 {"MonteCarloPressureX", "MonteCarloPressureY", "MonteCarloPressureZ"},
                                 NULL},
    [HX_BAROSTAT_MEMBRANE] = {"MembraneMonteCarloTemperature",
                              {"MembraneMonteCarloPressure"},
                              "MembraneMonteCarloSurfaceTension"},
};

const hx_model_limits hx_default_model_limits = {
    .atoms = 4000000,
    .expression_bytes = 65536,
    .expression_depth = 200,
    .states = 2048,
};

int hx_system_find_global(const hx_system *system, const char *name) {
    for (int i = 0; i < system->global_count; i++)
        if (strcmp(system->globals[i].name, name) == 0)
            return i;
    return -1;
}

int hx_system_outer_force_count(const hx_system *system) {
    int count = 0;
    for (int f = 0; f < system->force_count; f++)
        count += !system->forces[f].in_atm;
    return count;
}

int64_t hx_system_degrees_of_freedom(const hx_system *system) {
    int64_t count = -(int64_t)system->constraints.count - (system->centre_of_mass_frequency > 0 ? 3 : 0);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        count += system->masses[atom] > 0 ? 3 : 0;
    return count;
}
