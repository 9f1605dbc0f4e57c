#include "model/motions/motion.h"

#include "physics/geometry.h"

const char *hx_motion_kind_name(hx_motion_kind kind) {
    static const char *const names[] = {"torsion", "ring pucker", "chair flip", "nitrogen inversion"};
    return names[kind];
}

static real3 between(const double *positions, const hx_box *box, int32_t from, int32_t to) {
    const real3 d = hx_sub(((const real3 *)positions)[to], ((const real3 *)positions)[from]);
    if (!box)
        return d;
    const double(*v)[3] = box->vectors;
    const hx_pbc pbc = hx_pbc_make(v[0][0], v[1][0], v[1][1], v[2][0], v[2][1], v[2][2]);
    return hx_minimum_image(&pbc, d);
}

static double dihedral(const double *positions, const hx_box *box, int32_t a, int32_t b, int32_t c, int32_t d) {
    real3 gradients[4];
    return hx_dihedral(between(positions, box, a, b), between(positions, box, b, c), between(positions, box, c, d),
                       gradients);
}

double hx_motion_value(const hx_motion *motion, const double *positions, const hx_box *box) {
    const int32_t *p = motion->atoms;
    const double first = dihedral(positions, box, p[0], p[1], p[2], p[3]);
    const double rest =
        motion->kind == HX_MOTION_CHAIR
            ? dihedral(positions, box, p[2], p[3], p[4], p[5]) + dihedral(positions, box, p[4], p[5], p[0], p[1])
            : HX_TWIST_SHARE * sin(dihedral(positions, box, p[4], p[1], p[2], p[5]) - first - motion->offset);
    return remainder(motion->scale * (first + rest), 2 * HX_PI);
}
