/* Periodic boxes: their reduced form, and whether one suits a System. */
#include "model/system.h"

#include <math.h>

/* Box vectors that were rounded on their way to a file may miss the reduced form by this share. */
static const double reduced_form_slack = 1e-6;

static bool leans_too_far(const hx_box *box, int row, int axis) {
    return fabs(box->vectors[row][axis]) > 0.5 * (1 + reduced_form_slack) * box->vectors[axis][axis];
}

static bool is_triangular(const hx_box *box) {
    return box->vectors[0][1] == 0 && box->vectors[0][2] == 0 && box->vectors[1][2] == 0;
}

static bool has_volume(const hx_box *box) {
    return box->vectors[0][0] > 0 && box->vectors[1][1] > 0 && box->vectors[2][2] > 0;
}

void hx_box_reduce(hx_box *box) {
    double(*v)[3] = box->vectors;
    for (int row = 0; row < 3; row++) {
        const bool points_back = v[row][row] < 0;
        for (int axis = 0; points_back && axis < 3; axis++)
            v[row][axis] = 0 - v[row][axis];
        for (int axis = row + 1; axis < 3; axis++)
            if (fabs(v[row][axis]) <= reduced_form_slack * v[row][row])
                v[row][axis] = 0;
    }
    if (!is_triangular(box) || !has_volume(box))
        return;
    for (int row = 1; row < 3; row++) {
        for (int by = row - 1; by >= 0; by--) {
            const double count = leans_too_far(box, row, by) ? round(v[row][by] / v[by][by]) : 0;
            for (int axis = 0; count != 0 && axis <= by; axis++)
                v[row][axis] -= count * v[by][axis];
        }
    }
}

hx_status hx_system_check_box(const hx_system *system, const hx_box *box, hx_error *error) {
    if (!system->periodic)
        return HX_OK;
    for (int i = 0; i < 9; i++)
        if (!isfinite(box->vectors[i / 3][i % 3]))
            return hx_fail(error, HX_BAD_INPUT, "box vector %c is not finite", "abc"[i / 3]);
    if (!is_triangular(box) || !has_volume(box))
        return hx_fail(error, HX_BAD_INPUT,
                       "the box has no reduced form: as in OpenMM, a must lie along x and b in the xy plane, and a_x, "
                       "b_y and c_z must not be 0. If the box is turned, turn it back together with the positions");
    if (leans_too_far(box, 1, 0) || leans_too_far(box, 2, 0) || leans_too_far(box, 2, 1))
        return hx_fail(error, HX_BAD_INPUT,
                       "the box is not in OpenMM's reduced form: a_x >= 2|b_x|, a_x >= 2|c_x| and b_y >= 2|c_y|");
    for (int axis = 0; axis < 3; axis++)
        if (box->vectors[axis][axis] < 2 * system->periodic_cutoff)
            return hx_fail(error, HX_BOX_TOO_SMALL, "the box is %g nm along %c, less than twice the cutoff of %g nm",
                           box->vectors[axis][axis], "xyz"[axis], system -> periodic_cutoff);
    return HX_OK;
}
