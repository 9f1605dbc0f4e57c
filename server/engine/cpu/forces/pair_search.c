#include "engine/cpu/forces/pair_search.h"

#include "engine/cpu/forces/cell_list.h"

struct hx_search {
    hx_grid leaders;
    hx_grid followers;
    bool periodic;
    double cutoff;
    hx_pbc pbc;
    const hx_lists *exclusions;
    uint8_t *barred; /* for each atom, as in hx_tile; all zero between clusters */
};

/* The search around one cluster. */
typedef struct {
    hx_tile tile;
    const hx_search *search;
    hx_tile_visitor *visit;
    void *argument;
    hx_bounds bounds;
    double reach; /* the cutoff, and a margin for rounding */
} sweep;

hx_search *hx_search_create(hx_build *build, int32_t atom_count, const uint8_t *roles, hx_pair_method method,
                            double cutoff, const hx_lists *exclusions) {
    hx_search *search = HX_KEEP(build, 1, hx_search);
    search->leaders = hx_grid_create(build, atom_count, roles, HX_ROLE_LEADER);
    search->followers = hx_grid_create(build, atom_count, roles, HX_ROLE_FOLLOWER);
    search->periodic = method == HX_CUTOFF_PERIODIC || method == HX_PME;
    search->cutoff = method == HX_NO_CUTOFF ? INFINITY : cutoff;
    search->exclusions = exclusions;
    search->barred = HX_KEEP(build, atom_count, uint8_t);
    return search;
}

double hx_search_cutoff2(const hx_search *search) {
    return search->cutoff * search->cutoff;
}

void hx_search_sort(hx_search *search, const real3 *positions, const hx_pbc *pbc) {
    search->pbc = *pbc;
    hx_grid_sort(&search->leaders, positions, search->periodic ? pbc : NULL, search->cutoff);
    hx_grid_sort(&search->followers, positions, search->periodic ? pbc : NULL, search->cutoff);
}

static void flush(sweep *around) {
    hx_tile *tile = &around->tile;
    if (tile->partner_count == 0)
        return;
    for (; tile->partner_count % 8 != 0; tile->partner_count++) {
        const int pad = tile->partner_count;
        tile->x[pad] = tile->y[pad] = tile->z[pad] = 0;
        tile->partners[pad] = tile->atoms[0];
        tile->barred[pad] = UINT8_MAX;
    }
    around->visit(around->argument, tile);
    tile->partner_count = 0;
}

/* The gap between two intervals; 0 if either is NaN. */
static inline double gap(double low, double high, double other_low, double other_high) {
    return hx_max(hx_max(other_low - high, low - other_high), 0);
}

static void add_slots(sweep *around, const hx_grid *grid, int32_t first, int32_t end, real3 shift) {
    hx_tile *tile = &around->tile;
    const uint8_t *barred = around->search->barred;
    const hx_bounds b = around->bounds;
    const double reach2 = around->reach * around->reach;
    int count = tile->partner_count;
    for (int32_t slot = first; slot < end; slot++) {
        const real3 p = hx_add(grid->points[slot], shift);
        const int32_t atom = grid->atoms[slot];
        tile->x[count] = p.x;
        tile->y[count] = p.y;
        tile->z[count] = p.z;
        tile->partners[count] = atom;
        tile->barred[count] = barred[atom];
        const real3 away = {p.x - hx_min(hx_max(p.x, b.low.x), b.high.x), p.y - hx_min(hx_max(p.y, b.low.y), b.high.y),
                            p.z - hx_min(hx_max(p.z, b.low.z), b.high.z)};
        count += !(hx_norm2(away) > reach2);
        if (count == HX_TILE_PARTNERS) {
            tile->partner_count = count;
            flush(around);
            count = 0;
        }
    }
    tile->partner_count = count;
}

static double gap_to_layer(const hx_grid_axis *axis, int32_t layer, double low, double high) {
    const double start = axis->origin + layer * axis->width;
    return gap(low, high, start, start + axis->width);
}

/* Adds the atoms from `first_slot` on, in the image of the grid at `shift`. */
static void add_image(sweep *around, const hx_grid *grid, int32_t first_slot, real3 shift) {
    const real3 low = hx_sub(around->bounds.low, shift), high = hx_sub(around->bounds.high, shift);
    const double reach = around->reach;
    const int32_t first_y = hx_grid_index(&grid->y, low.y - reach), last_y = hx_grid_index(&grid->y, high.y + reach);
    const int32_t last_z = hx_grid_index(&grid->z, high.z + reach);
    for (int32_t z = hx_grid_index(&grid->z, low.z - reach); z <= last_z; z++) {
        const double gap_z = gap_to_layer(&grid->z, z, low.z, high.z);
        for (int32_t y = first_y; y <= last_y; y++) {
            const int32_t *row = grid->cell_starts + (size_t)(z * grid->y.size + y) * grid->x.size;
            const double gap_y = gap_to_layer(&grid->y, y, low.y, high.y);
            const double along2 = reach * reach - gap_z * gap_z - gap_y * gap_y;
            if (row[grid->x.size] <= first_slot || along2 < 0)
                continue;
            const int32_t first = row[hx_grid_index(&grid->x, low.x - sqrt(along2))];
            const int32_t end = row[hx_grid_index(&grid->x, high.x + sqrt(along2)) + 1];
            add_slots(around, grid, first > first_slot ? first : first_slot, end, shift);
        }
    }
}

static void add_grid(sweep *around, const hx_grid *grid, int32_t first_slot) {
    if (first_slot >= grid->count)
        return;
    if (!around->search->periodic) {
        add_image(around, grid, first_slot, hx_real3(0, 0, 0));
        return;
    }
    const hx_pbc *pbc = &around->search->pbc;
    const real3 margin = {around->reach, around->reach, around->reach};
    const real3 low = hx_sub(around->bounds.low, margin), high = hx_add(around->bounds.high, margin);
    for (int c = (int)floor(low.z * pbc->inverse.z); c * pbc->cz <= high.z; c++) {
        for (int b = (int)floor((low.y - c * pbc->cy) * pbc->inverse.y); b * pbc->by + c * pbc->cy <= high.y; b++) {
            const double skew = b * pbc->bx + c * pbc->cx;
            for (int a = (int)floor((low.x - skew) * pbc->inverse.x); a * pbc->ax + skew <= high.x; a++)
                add_image(around, grid, first_slot, hx_pbc_cartesian(pbc, hx_real3(a, b, c)));
        }
    }
}

/* Marks the excluded pairs of the cluster's atoms, or clears the marks. A pair within the cluster belongs to its
 * earlier atom. */
static void toggle_bars(hx_search *search, const hx_tile *tile, bool set) {
    const hx_lists *exclusions = search->exclusions;
    for (int k = 0; k < tile->atom_count; k++) {
        const int32_t atom = tile->atoms[k];
        search->barred[atom] = set ? search->barred[atom] | (uint8_t)(UINT8_MAX << k) : 0;
        if (!exclusions)
            continue;
        for (int32_t item = exclusions->starts[atom]; item < exclusions->starts[atom + 1]; item++) {
            uint8_t *bars = &search->barred[exclusions->items[item]];
            *bars = set ? *bars | 1U << k : 0;
        }
    }
}

/* Takes a cluster from the slots before `end`. In a sparse row, it stops before an atom that is far off. */
static void start_cluster(sweep *around, const hx_grid *grid, int32_t first, int32_t end) {
    hx_tile *tile = &around->tile;
    int count = 0;
    do {
        tile->atoms[count] = grid->atoms[first + count];
        tile->points[count] = grid->points[first + count];
        count++;
    } while (count < HX_CLUSTER_ATOMS && first + count < end &&
             grid->points[first + count].x - tile->points[0].x < around->reach);
    tile->atom_count = count;
    around->bounds = hx_bounds_of(tile->points, count);
}

/* Pairs the grid's atoms with those in later slots, and with all of `others`, which may be NULL. */
static void sweep_grid(hx_search *search, const hx_grid *grid, const hx_grid *others, sweep *around) {
    for (int32_t first = 0, row = 0; first < grid->count; first += around->tile.atom_count) {
        while (grid->cell_starts[(size_t)(row + 1) * grid->x.size] <= first)
            row++;
        start_cluster(around, grid, first, grid->cell_starts[(size_t)(row + 1) * grid->x.size]);
        toggle_bars(search, &around->tile, true);
        add_grid(around, grid, first + 1);
        if (others)
            add_grid(around, others, 0);
        flush(around);
        toggle_bars(search, &around->tile, false);
    }
}

void hx_search_tiles(hx_search *search, int pairs, hx_tile_visitor *visit, void *argument) {
    sweep around;
    around.search = search;
    around.visit = visit;
    around.argument = argument;
    around.reach = search->cutoff + 1e-6;
    around.tile.partner_count = 0;
    if (pairs & HX_PAIRS_AMONG_FOLLOWERS)
        sweep_grid(search, &search->followers, NULL, &around);
    if (pairs & HX_PAIRS_WITH_LEADER)
        sweep_grid(search, &search->leaders, &search->followers, &around);
}

typedef struct {
    hx_pair_visitor *visit;
    void *argument;
    double cutoff2;
} pair_stream;

static void stream_pairs(void *argument, const hx_tile *tile) {
    const pair_stream *stream = argument;
    for (int k = 0; k < tile->atom_count; k++) {
        /* Two loops, because a branch on the distance would be mispredicted half of the time. */
        int close[HX_TILE_PARTNERS], count = 0;
        for (int j = 0; j < tile->partner_count; j++) {
            const real3 d = hx_sub(tile->points[k], hx_real3(tile->x[j], tile->y[j], tile->z[j]));
            close[count] = j;
            count += (hx_norm2(d) < stream->cutoff2) & !(tile->barred[j] >> k & 1);
        }
        for (int n = 0; n < count; n++) {
            const int j = close[n];
            const real3 d = hx_sub(tile->points[k], hx_real3(tile->x[j], tile->y[j], tile->z[j]));
            stream->visit(stream->argument, tile->atoms[k], tile->partners[j], d, hx_norm2(d));
        }
    }
}

void hx_search_pairs(hx_search *search, int pairs, hx_pair_visitor *visit, void *argument) {
    pair_stream stream = {visit, argument, hx_search_cutoff2(search)};
    hx_search_tiles(search, pairs, stream_pairs, &stream);
}
