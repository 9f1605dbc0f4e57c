/* LJPME's two passes over the atoms: their dispersion strengths onto its second grid, and forces from that grid's
 * potential. Eight lanes take each slot. Five of them take one height of its stencil each, so that they touch
 * neighbouring points. The grid has an eighth of the points of PME's, and stays in the cache without tiles. */
#include "core/sums.cuh"
#include "physics/spline.h"
#include "pme/grid_point.cuh"
#include "pme/mesh_records.h"

constexpr int DISPERSION_POINTS = DISPERSION_MESH_X * DISPERSION_MESH_Y * DISPERSION_MESH_Z;

struct dispersion_stencil {
    int slot, height;
    real strength; /* in the grid's units; 0 if this lane has no work */
    grid_point first;

    /* The strength is the state's, since the energy matrix may hide the sorted one. */
    HX_METHOD dispersion_stencil(const hx_launch &launch) {
        const replica *const self = own_replica(launch);
        slot = min(thread_in_replica() / HX_DISPERSION_LANES, ATOMS - 1);
        height = threadIdx.x % HX_DISPERSION_LANES;
        const real4 particle = particle_in_state(launch.topology, self->current_state, self->atom_in[slot]);
        const real size = particle.y * DISPERSION_ALPHA;
        const bool has_work = thread_in_replica() / HX_DISPERSION_LANES < ATOMS && height < HX_SPLINE_ORDER;
        /* 2 sigma^3 sqrt(epsilon) is sqrt(32 / 3) size^3 strength. */
        strength = has_work ? (real)(3.265986323710904 / HX_MESH_DISPERSION_UNIT) * size * size * size * particle.z : 0;
        const real3 lattice = hx_pbc_fractional(&self->pbc, xyz(self->sorted_xq[slot]));
        first.x = locate_on_axis(lattice.x, DISPERSION_MESH_X, &first.fraction.x);
        first.y = locate_on_axis(lattice.y, DISPERSION_MESH_Y, &first.fraction.y);
        first.z = locate_on_axis(lattice.z, DISPERSION_MESH_Z, &first.fraction.z);
    }

    /* This lane's, of the five along z. */
    HX_METHOD real own(const real (&weights)[HX_SPLINE_ORDER]) const {
        real weight = 0;
        HX_UNROLL
        for (int z = 0; z < HX_SPLINE_ORDER; z++)
            weight = z == height ? weights[z] : weight;
        return weight;
    }

    /* Calls visit(x, y, point in the batch's grids) for this lane's 25 points. */
    template <typename Visit> HX_METHOD void for_points(Visit visit) const {
        const size_t in_row = (size_t)blockIdx.y * DISPERSION_POINTS + (first.z + height) % DISPERSION_MESH_Z;
        HX_UNROLL
        for (int x = 0; x < HX_SPLINE_ORDER; x++) {
            const int plane = (first.x + x) % DISPERSION_MESH_X * DISPERSION_MESH_Y;
            HX_UNROLL
            for (int y = 0; y < HX_SPLINE_ORDER; y++)
                visit(x, y, in_row + (plane + (first.y + y) % DISPERSION_MESH_Y) * DISPERSION_MESH_Z);
        }
    }
};

HX_KERNEL(HX_ATOM_THREADS) spread_dispersion(HX_ARGUMENT(hx_launch) launch) {
    constexpr real SCALE = (int64_t)1 << (MIXED ? HX_MESH_CHARGE_BITS_MIXED : HX_MESH_CHARGE_BITS_DOUBLE);
    const dispersion_stencil stencil(launch);
    if (stencil.strength == 0)
        return;
    real wx[HX_SPLINE_ORDER], wy[HX_SPLINE_ORDER], wz[HX_SPLINE_ORDER];
    hx_spline_weights(stencil.first.fraction.x, wx);
    hx_spline_weights(stencil.first.fraction.y, wy);
    hx_spline_weights(stencil.first.fraction.z, wz);
    const real at_height = stencil.strength * SCALE * stencil.own(wz);
    stencil.for_points([&](int x, int y, size_t point) {
        if (MIXED)
            atomicAdd((int32_t *)launch.mesh_charges + point, to_int32(at_height * wx[x] * wy[y]));
        else
            hx_atomic_add64((int64_t *)launch.mesh_charges + point, to_int64(at_height * wx[x] * wy[y]));
    });
}

HX_KERNEL(HX_ATOM_THREADS) gather_dispersion(HX_ARGUMENT(hx_launch) launch) {
    replica *const self = own_replica(launch);
    const dispersion_stencil stencil(launch);
    const real3 fraction = stencil.first.fraction;
    real wx[HX_SPLINE_ORDER], wy[HX_SPLINE_ORDER], wz[HX_SPLINE_ORDER];
    real dx[HX_SPLINE_ORDER], dy[HX_SPLINE_ORDER], dz[HX_SPLINE_ORDER];
    hx_spline_weights(fraction.x, wx);
    hx_spline_weights(fraction.y, wy);
    hx_spline_weights(fraction.z, wz);
    hx_spline_derivatives(fraction.x, dx);
    hx_spline_derivatives(fraction.y, dy);
    hx_spline_derivatives(fraction.z, dz);
    real3 sum = hx_real3(0, 0, 0);
    if (stencil.strength != 0)
        stencil.for_points([&](int x, int y, size_t point) {
            sum = hx_add_scaled(sum, hx_real3(dx[x] * wy[y], wx[x] * dy[y], wx[x] * wy[y]),
                                launch.mesh_potentials[point]);
        });
    const real3 gradient = hx_real3(hx_warp_sum<HX_DISPERSION_LANES>(sum.x * stencil.own(wz)) * DISPERSION_MESH_X,
                                    hx_warp_sum<HX_DISPERSION_LANES>(sum.y * stencil.own(wz)) * DISPERSION_MESH_Y,
                                    hx_warp_sum<HX_DISPERSION_LANES>(sum.z * stencil.own(dz)) * DISPERSION_MESH_Z);
    if (stencil.height != 0 || stencil.strength == 0)
        return;
    const hx_pbc &pbc = self->pbc;
    const real x = gradient.x * pbc.inverse.x, y = hx_fma(-pbc.bx, x, gradient.y) * pbc.inverse.y;
    const real z = hx_fma(-pbc.cy, y, hx_fma(-pbc.cx, x, gradient.z)) * pbc.inverse.z;
    add_force(forces_of(self, launch), stencil.slot, hx_scale(hx_real3(x, y, z), -stencil.strength));
}
