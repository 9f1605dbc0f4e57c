/* PME's two passes over the atoms: charges onto the grid, and forces from its potential. The transforms between them
 * are in mesh*.cu.
 *
 * A block takes one tile of the grid, and holds in shared memory the brick of points that the tile's atoms reach. Each
 * thread takes an atom and its 125 points. Each warp moves rows of the brick to or from global memory, a lane to a
 * point. */
#include "core/sums.cuh"
#include "physics/spline.h"
#include "pme/grid_point.cuh"
#include "pme/mesh_records.h"

#ifdef HX_PROLATE
#include "pme/prolate.cuh"
#define stencil_weights prolate_window<false>
#define stencil_derivatives prolate_window<true>
#else
#define stencil_weights hx_spline_weights
#define stencil_derivatives hx_spline_derivatives
#endif

constexpr int OVERHANG = HX_SPLINE_ORDER - 1;
constexpr int BRICK_X = MESH_TILE_X + OVERHANG, BRICK_Y = MESH_TILE_Y + OVERHANG, BRICK_Z = MESH_TILE_Z + OVERHANG;
constexpr int BRICK_ROW = BRICK_Z | 1; /* odd, so that atoms at one height spread over the banks */
constexpr int BRICK_POINTS = BRICK_X * BRICK_Y * BRICK_ROW;
constexpr int MESH_POINTS = MESH_X * MESH_Y * MESH_Z;
static_assert(BRICK_Z <= HX_WARP, "a warp moves a row at once");

#ifdef HX_SINGLE
typedef int32_t grid_charge;
constexpr real CHARGE_SCALE = 1 << HX_MESH_CHARGE_BITS_MIXED;
#else
typedef unsigned long long grid_charge;
constexpr real CHARGE_SCALE = (int64_t)1 << HX_MESH_CHARGE_BITS_DOUBLE;
#endif

struct mesh_tile {
    int x, y, z; /* its first point */
    int count;   /* of its atoms */
    int slot;    /* of this thread's first atom, which is fetched early; past the count, some other atom */
    real4 atom;
};

HX_FN mesh_tile own_tile(const replica *self) {
    const uint32_t tile = blockIdx.x;
    const int slot = self->tile_slots[tile * MESH_TILE_CAPACITY + min((int)threadIdx.x, MESH_TILE_CAPACITY - 1)];
    return {(int)(tile / (MESH_TILES_Y * MESH_TILES_Z) * MESH_TILE_X),
            (int)(tile / MESH_TILES_Z % MESH_TILES_Y * MESH_TILE_Y),
            (int)(tile % MESH_TILES_Z * MESH_TILE_Z),
            self->tile_counts[tile],
            slot,
            self->sorted_xq[slot]};
}

HX_FN int brick_point(const mesh_tile &tile, const grid_point &point) {
    return ((point.x - tile.x) * BRICK_Y + point.y - tile.y) * BRICK_ROW + point.z - tile.z;
}

HX_FN int wrap_point(int point, int size) {
    return point < size ? point : point - size;
}

/* Calls visit(point in the brick, point in the grid) once for every point of the brick. */
template <typename Visit> HX_FN void for_brick_points(const mesh_tile &tile, Visit visit) {
    const int first_y = hx_warp_uniform(hx_warp_in_block());
    if (hx_lane() >= BRICK_Z)
        return;
    const int z = wrap_point(tile.z + hx_lane(), MESH_Z);
    for (int y = first_y; y < BRICK_Y; y += MESH_THREADS / HX_WARP) {
        const uint32_t in_plane = wrap_point(tile.y + y, MESH_Y) * MESH_Z + z;
        HX_UNROLL
        for (int x = 0; x < BRICK_X; x++)
            visit((x * BRICK_Y + y) * BRICK_ROW + hx_lane(),
                  wrap_point(tile.x + x, MESH_X) * (MESH_Y * MESH_Z) + in_plane);
    }
}

/* Calls visit(slot, charge, fractions, first point in the brick) for each atom of the tile. A tile with more atoms than
 * its list holds looks through all of them. */
template <typename Visit> HX_FN void for_tile_atoms(const replica *self, const mesh_tile &tile, Visit visit) {
    const bool listed = tile.count <= MESH_TILE_CAPACITY;
    const hx_pbc pbc = self->pbc;
    const int count = listed ? tile.count : ATOMS;
    int next_slot = listed ? tile.slot : min((int)threadIdx.x, ATOMS - 1);
    real4 next_atom = listed ? tile.atom : self->sorted_xq[next_slot];
    for (int k = threadIdx.x; k < count; k += MESH_THREADS) {
        const int slot = next_slot;
        const real4 atom = next_atom;
        if (k + MESH_THREADS < count) {
            next_slot =
                listed ? self->tile_slots[blockIdx.x * MESH_TILE_CAPACITY + k + MESH_THREADS] : k + MESH_THREADS;
            next_atom = self->sorted_xq[next_slot];
        }
        const grid_point point = locate(pbc, xyz(atom));
        if (listed || tile_of(point) == (int)blockIdx.x)
            visit(slot, atom.w, point.fraction, brick_point(tile, point));
    }
}

#define HX_FOR_STENCIL(k) HX_UNROLL for (int k = 0; k < HX_SPLINE_ORDER; k++)

/* Each share is rounded on its own, so the sums do not depend on the order of the atoms. */
HX_FN void spread_atom(grid_charge *sm_first, real charge, real3 fraction) {
    real wx[HX_SPLINE_ORDER], wy[HX_SPLINE_ORDER], wz[HX_SPLINE_ORDER];
    stencil_weights(fraction.x, wx);
    stencil_weights(fraction.y, wy);
    stencil_weights(fraction.z, wz);
    HX_FOR_STENCIL(x) {
        const real in_plane = charge * CHARGE_SCALE * wx[x];
        HX_FOR_STENCIL(y) {
            const real in_row = in_plane * wy[y];
            HX_FOR_STENCIL(z) {
                const real share = in_row * wz[z];
                atomicAdd(sm_first + (x * BRICK_Y + y) * BRICK_ROW + z,
                          MIXED ? (grid_charge)to_int32(share) : (grid_charge)to_int64(share));
            }
        }
    }
}

/* Two lanes collide at all 125 points if their first points share a bank of shared memory, and in a warp of atoms
 * taken as they come, three or four do. So the tile's first MESH_THREADS atoms are sorted by bank and dealt out to the
 * warps like cards, which leaves two at most. gather_forces inherits the order. `sm_banks` starts as zeros. */
HX_FN void deal_atoms(replica *self, mesh_tile &tile, int32_t *sm_banks, int32_t *sm_slots) {
    const int count = min(tile.count, MESH_THREADS);
    const bool has_atom = (int)threadIdx.x < count;
    const int bank = brick_point(tile, locate(self->pbc, xyz(tile.atom))) & (HX_WARP - 1);
    const int rank = has_atom ? atomicAdd(sm_banks + bank, 1) : 0;
    __syncthreads();
    const int in_bank = sm_banks[hx_lane()];
    const int card = hx_warp_read(hx_warp_inclusive_scan(in_bank) - in_bank, bank) + rank;
    /* The last warp drops out of the deal once it has its share. */
    const int full_warps = count / HX_WARP, long_rounds = count % HX_WARP;
    const bool is_early = card < long_rounds * (full_warps + 1);
    const int hands = full_warps + is_early, counted = is_early ? card : card - long_rounds;
    const int round = (int)hx_div((real)counted + (real)0.5, (real)max(hands, 1));
    if (has_atom)
        sm_slots[(counted - round * hands) * HX_WARP + round] = tile.slot;
    __syncthreads();
    if (has_atom) {
        tile.slot = self->tile_slots[blockIdx.x * MESH_TILE_CAPACITY + threadIdx.x] = sm_slots[threadIdx.x];
        tile.atom = self->sorted_xq[tile.slot];
    }
}

HX_FN void clear_brick(grid_charge *sm_brick) {
    for (int point = threadIdx.x; point < BRICK_POINTS; point += MESH_THREADS)
        sm_brick[point] = 0;
    __syncthreads();
}

template <typename Charge>
HX_FN void spread_tile(const replica *self, const mesh_tile &tile, grid_charge *sm_brick, grid_charge *grid,
                       Charge charge_of) {
    for_tile_atoms(self, tile, [&](int slot, real sorted_charge, real3 fraction, int first) {
        const real charge = charge_of(slot, sorted_charge);
        if (charge != 0)
            spread_atom(sm_brick + first, charge, fraction);
    });
    __syncthreads();
    for_brick_points(tile, [&](int in_brick, uint32_t in_grid) { atomicAdd(grid + in_grid, sm_brick[in_brick]); });
}

/* The last kernel to read a tile's list empties it, once all its threads are past a barrier. */
HX_FN void empty_tile(replica *self) {
    if (threadIdx.x == 0)
        self->tile_counts[blockIdx.x] = 0;
}

HX_KERNEL(MESH_THREADS) spread_charges(HX_ARGUMENT(hx_launch) launch, int32_t gather_follows) {
    __shared__ grid_charge sm_brick[BRICK_POINTS];
    replica *const self = own_replica(launch);
    __shared__ int32_t sm_banks[HX_WARP], sm_slots[MESH_THREADS];
    if (threadIdx.x < HX_WARP)
        sm_banks[threadIdx.x] = 0;
    hx_follow_previous_kernel();
    mesh_tile tile = own_tile(self);
    clear_brick(sm_brick);
    if (tile.count == 0)
        return;

    if (tile.count <= MESH_TILE_CAPACITY)
        deal_atoms(self, tile, sm_banks, sm_slots);
    grid_charge *const grid = (grid_charge *)launch.mesh_charges + (size_t)blockIdx.y * MESH_POINTS;
    spread_tile(self, tile, sm_brick, grid, [](int, real charge) { return charge; });
    if (!gather_follows)
        empty_tile(self);
}

#ifndef HX_PROLATE
/* For the energy matrix: one grid for the charges without offsets, and one for each global that moves them. */
HX_KERNEL(MESH_THREADS) spread_charge_basis(HX_ARGUMENT(hx_launch) launch) {
    __shared__ grid_charge sm_brick[BRICK_POINTS];
    replica *const self = own_replica(launch);
    const mesh_tile tile = own_tile(self);
    if (tile.count == 0)
        return;
    for (int basis = 0; basis < CHARGE_BASES; basis++) {
        grid_charge *const grid =
            (grid_charge *)launch.mesh_charges + (size_t)(blockIdx.y * CHARGE_BASES + basis) * MESH_POINTS;
        bool alchemical = false;
        clear_brick(sm_brick);
        spread_tile(self, tile, sm_brick, grid, [&](int slot, real charge) -> real {
            const int index = launch.topology.alchemical_index[self->atom_in[slot]];
            alchemical = alchemical || index >= 0;
            return index >= 0   ? launch.topology.charge_basis[basis * ALCHEMICAL_ATOMS + index]
                   : basis == 0 ? charge
                                : 0;
        });
        if (!__syncthreads_or(alchemical))
            break;
    }
    empty_tile(self);
}
#endif

/* The gradient of the potential, by grid coordinate. */
HX_FN real3 potential_gradient(const real *sm_first, real3 fraction) {
    real wx[HX_SPLINE_ORDER], wy[HX_SPLINE_ORDER], wz[HX_SPLINE_ORDER];
    real dx[HX_SPLINE_ORDER], dy[HX_SPLINE_ORDER], dz[HX_SPLINE_ORDER];
    stencil_weights(fraction.x, wx);
    stencil_weights(fraction.y, wy);
    stencil_weights(fraction.z, wz);
    stencil_derivatives(fraction.x, dx);
    stencil_derivatives(fraction.y, dy);
    stencil_derivatives(fraction.z, dz);
    real3 gradient = hx_real3(0, 0, 0);
    HX_FOR_STENCIL(x) {
        real plane = 0, plane_dy = 0, plane_dz = 0;
        HX_FOR_STENCIL(y) {
            real row = 0, row_dz = 0;
            HX_FOR_STENCIL(z) {
                const real potential = sm_first[(x * BRICK_Y + y) * BRICK_ROW + z];
                row = hx_fma(potential, wz[z], row);
                row_dz = hx_fma(potential, dz[z], row_dz);
            }
            plane = hx_fma(row, wy[y], plane);
            plane_dy = hx_fma(row, dy[y], plane_dy);
            plane_dz = hx_fma(row_dz, wy[y], plane_dz);
        }
        gradient = hx_real3(hx_fma(plane, dx[x], gradient.x), hx_fma(plane_dy, wx[x], gradient.y),
                            hx_fma(plane_dz, wx[x], gradient.z));
    }
    return gradient;
}

/* From sm_80 on, copies to shared memory pass no register, so a thread can have all of its own in flight. */
HX_FN void start_copy(real *sm_to, const real *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"((uint32_t)__cvta_generic_to_shared(sm_to)),
                 "l"(from), "n"(sizeof(real))
                 : "memory");
#else
    *sm_to = __ldg(from);
#endif
}

HX_FN void finish_copies(void) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}

HX_KERNEL(MESH_THREADS) gather_forces(HX_ARGUMENT(hx_launch) launch) {
    __shared__ real sm_brick[BRICK_POINTS];
    replica *const self = own_replica(launch);
    const mesh_tile tile = own_tile(self);
    hx_follow_previous_kernel();
    const real *const grid = launch.mesh_potentials + (size_t)blockIdx.y * MESH_POINTS;
    for_brick_points(tile, [&](int in_brick, uint32_t in_grid) { start_copy(sm_brick + in_brick, grid + in_grid); });
    finish_copies();
    empty_tile(self);

    const force_sums forces = forces_of(self, launch);
    const hx_pbc pbc = self->pbc;
    for_tile_atoms(self, tile, [&](int slot, real charge, real3 fraction, int first) {
        const real3 gradient = potential_gradient(sm_brick + first, fraction);
        const real x = gradient.x * MESH_X * pbc.inverse.x;
        const real y = hx_fma(-pbc.bx, x, gradient.y * MESH_Y) * pbc.inverse.y;
        const real z = hx_fma(-pbc.cy, y, hx_fma(-pbc.cx, x, gradient.z * MESH_Z)) * pbc.inverse.z;
        add_force(forces, slot, hx_scale(hx_real3(x, y, z), -charge));
    });
}
