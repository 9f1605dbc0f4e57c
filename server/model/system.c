/* Questions about a System that has been read. */
#include "model/system.h"

#include <math.h>
#include <string.h>

/* Box vectors that were rounded on their way to a file may miss the reduced form by this share. */
static const double reduced_form_slack = 1e-6;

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

int64_t hx_system_degrees_of_freedom(const hx_system *system) {
    int64_t count = -(int64_t)system->constraints.count - (system->centre_of_mass_frequency > 0 ? 3 : 0);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        count += system->masses[atom] > 0 ? 3 : 0;
    return count;
}

static bool is_reduced(const hx_box *box) {
    const double(*v)[3] = box->vectors;
    const double half = 0.5 * (1 + reduced_form_slack);
    return v[0][1] == 0 && v[0][2] == 0 && v[1][2] == 0 && v[0][0] > 0 && v[1][1] > 0 && v[2][2] > 0 &&
           fabs(v[1][0]) <= half * v[0][0] && fabs(v[2][0]) <= half * v[0][0] && fabs(v[2][1]) <= half * v[1][1];
}

hx_status hx_system_check_box(const hx_system *system, const hx_box *box, hx_error *error) {
    if (!system->periodic)
        return HX_OK;
    for (int i = 0; i < 9; i++)
        if (!isfinite(box->vectors[i / 3][i % 3]))
            return hx_fail(error, HX_BAD_INPUT, "box vector %c is not finite", "abc"[i / 3]);
    if (!is_reduced(box))
        return hx_fail(error, HX_BAD_INPUT,
                       "the box is not in OpenMM's reduced form: a must lie along x and b in the xy plane, with a_x, "
                       "b_y and c_z positive, a_x >= 2|b_x|, a_x >= 2|c_x| and b_y >= 2|c_y|");
    for (int axis = 0; axis < 3; axis++)
        if (box->vectors[axis][axis] < 2 * system->periodic_cutoff)
            return hx_fail(error, HX_BOX_TOO_SMALL, "the box is %g nm along %c, less than twice the cutoff of %g nm",
                           box->vectors[axis][axis], "xyz"[axis], system -> periodic_cutoff);
    return HX_OK;
}

static bool measures_box(const hx_term_force *terms) {
    for (int m = 0; m < terms->measure_count; m++)
        if (terms->measures[m].kind == HX_MEASURE_BOX)
            return true;
    return false;
}

static unsigned features_of_force(const hx_force *force) {
    switch (force->kind) {
    case HX_FORCE_TERMS:
        return measures_box(&force->terms) ? HX_FEATURE_BOX_MEASURE : 0;
    case HX_FORCE_CENTROIDS:
        return HX_FEATURE_CENTROIDS | (measures_box(&force->centroids.terms) ? HX_FEATURE_BOX_MEASURE : 0);
    case HX_FORCE_GBSA:
        return HX_FEATURE_GBSA;
    default:
        return 0;
    }
}

static unsigned features_of_system(const hx_system *system) {
    unsigned used = (system->tables.count > 0 ? HX_FEATURE_TABLES : 0) |
                    (system->site_count > 0 ? HX_FEATURE_VIRTUAL_SITES : 0) |
                    (system->barostat.kind > HX_BAROSTAT_ISOTROPIC ? HX_FEATURE_AXIS_BAROSTATS : 0) |
                    (system->constraints.networks.count > 0 ? HX_FEATURE_CONSTRAINT_NETWORKS : 0);
    for (int f = 0; f < system->force_count; f++)
        used |= features_of_force(&system->forces[f]);
    return used;
}

hx_status hx_system_check_features(const hx_system *system, unsigned features, const char *engine, hx_error *error) {
    static const char *const names[] = {
        "tabulated functions and CMAPTorsionForce",
        "periodicdistance and periodic point functions",
        "CustomCentroidBondForce",
        "GBSAOBCForce",
        "virtual sites",
        "MonteCarloAnisotropicBarostat and MonteCarloMembraneBarostat",
        "constraints other than rigid water and bonds to hydrogen",
    };
    const unsigned lacking = features_of_system(system) & ~features;
    char list[HX_ERROR_MESSAGE_BYTES] = "";
    size_t length = 0;
    for (unsigned bit = 0; bit < sizeof names / sizeof *names; bit++)
        if (lacking >> bit & 1)
            length += (size_t)snprintf(list + length, sizeof list - length, "%s%s", length ? "; " : "", names[bit]);
    return lacking ? hx_fail(error, HX_UNSUPPORTED, "the %s engine does not support: %s", engine, list) : HX_OK;
}
