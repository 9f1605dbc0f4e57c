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
