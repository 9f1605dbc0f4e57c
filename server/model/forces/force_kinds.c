#include "model/forces/force_kinds.h"

#include "model/openmm/reader.h"

static const hx_force_type no_energy_types[] = {
    {"MonteCarloBarostat", 1, hx_read_isotropic_barostat},
    {"MonteCarloAnisotropicBarostat", 1, hx_read_anisotropic_barostat},
    {"MonteCarloMembraneBarostat", 1, hx_read_membrane_barostat},
    {"AndersenThermostat", 1, hx_read_thermostat},
    {"CMMotionRemover", 1, hx_read_motion_remover},
    {"VelocityForce", 1, hx_read_velocity_globals},
    {0},
};

static const hx_model_force_ops no_energy_ops = {.types = no_energy_types};

extern const hx_model_force_ops hx_model_terms_ops, hx_model_nonbonded_ops, hx_model_custom_pairs_ops,
    hx_model_centroids_ops, hx_model_gbsa_ops, hx_model_custom_gb_ops, hx_model_structure_ops, hx_model_collective_ops,
    hx_model_atm_ops;

const hx_model_force_ops *const hx_force_kinds[HX_FORCE_KIND_COUNT] = {
    [HX_FORCE_NO_ENERGY] = &no_energy_ops,
    [HX_FORCE_TERMS] = &hx_model_terms_ops,
    [HX_FORCE_NONBONDED] = &hx_model_nonbonded_ops,
    [HX_FORCE_PAIRS] = &hx_model_custom_pairs_ops,
    [HX_FORCE_CENTROIDS] = &hx_model_centroids_ops,
    [HX_FORCE_GBSA] = &hx_model_gbsa_ops,
    [HX_FORCE_CUSTOM_GB] = &hx_model_custom_gb_ops,
    [HX_FORCE_STRUCTURE] = &hx_model_structure_ops,
    [HX_FORCE_COLLECTIVE] = &hx_model_collective_ops,
    [HX_FORCE_ATM] = &hx_model_atm_ops,
};
