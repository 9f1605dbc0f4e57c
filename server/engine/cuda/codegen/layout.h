/* A System, lowered to the tables and the sizes that the kernels are compiled for. Making a layout needs no GPU.
 *
 * Most tables are ranges of two arrays, `integers` and `reals`; a field that ends in _at says where one starts. */
#ifndef HX_CUDA_CODEGEN_LAYOUT_H
#define HX_CUDA_CODEGEN_LAYOUT_H

#include "base/build.h"
#include "core/records.h"
#include "engine/cuda/codegen/counts.h"
#include "engine/cuda/forces/pme/prolate_split.h"
#include "engine/engine.h"
#include "engine/pair_classes.h"
#include "model/forces/atm.h"

enum {
    HX_PACK = 32,            /* terms or constraint groups that a warp takes */
    HX_RESIDENT_ATOMS = 256, /* the most that the single-launch path takes */
    HX_MOST_FORCE_KINDS = 16
};

typedef enum {
    HX_TERMS_OF_FORMULA,
    HX_TERMS_OF_EXCEPTIONS,
    HX_TERMS_OF_EXCLUSIONS, /* exceptions that need nothing but PME's correction */
    HX_TERMS_OF_NONBONDED_PAIRS,
    HX_TERMS_OF_CUSTOM_PAIRS,
} hx_term_kind;

/* A term of NonbondedForce. */
typedef struct {
    int32_t atoms[2];
    int32_t exception; /* or -1 */
} hx_nonbonded_term;

typedef struct {
    hx_term_kind kind;
    int force;
    int32_t count;
    int32_t first_pack, end_pack;
    int arity, parameter_count;
    size_t atoms_at, parameters_at;
    bool uses_box;
    bool undoes_dispersion;             /* its last parameter is the c6 of the pair on LJPME's mesh */
    bool in_state;                      /* its parameters are in each state, and not in `reals` */
    const hx_nonbonded_term *nonbonded; /* [count], if in_state and NonbondedForce's */
    const int32_t *rows;                /* [count], of a formula: each term's in the force's table */
} hx_term_set;

/* The atoms of a CustomNonbondedForce whose parameters are in each state: see pair_parameters_in_state. */
typedef struct {
    size_t atoms_at, varying_index_at;
    size_t in_state_at; /* among the state's parameters */
} hx_varying_atoms;

/* See kernels/nonbonded/group_pairs.cuh. */
typedef struct {
    int force; /* a CustomNonbondedForce, or NonbondedForce for its alchemical atoms */
    int32_t first_i_atom, end_i_atom;
    int32_t class_count;
    size_t atoms_at, classes_at, weights_at, exclusion_starts_at, exclusion_items_at;
    bool uses_box;
} hx_group_pair_set;

/* A PME grid, and its tiles: see kernels/pme/spread_gather.cu. */
typedef struct {
    int32_t points[3];
    int32_t tile[3], tiles[3]; /* a tile's points, and their number, along each axis */
    int32_t tile_capacity;     /* atoms */
} hx_pme_grid;

static inline int32_t hx_pme_tile_count(const hx_pme_grid *grid) {
    return grid->tiles[0] * grid->tiles[1] * grid->tiles[2];
}

typedef struct {
    const hx_system *system;
    const hx_nonbonded_force *nonbonded; /* or NULL; or an empty one, to search pairs for `shared_force` */
    hx_precision precision;
    hx_step_path path;

    bool listed;        /* small and without a box: every pair is a term */
    bool resident;      /* that, and with nothing but terms and small constraint groups: steps take a single launch */
    bool sorted;        /* atoms are sorted into clusters, for pairs that are searched for */
    bool wrapped;       /* the sort and the search are periodic */
    bool cluster_pairs; /* the hot kernel runs */
    bool pair_forces_in_gb; /* but only for energies: a pass of implicit solvent gives its forces */
    bool pme, ljpme;
    bool charged, has_lennard_jones;
    bool pairs_in_atm;       /* the hot kernel and PME serve an ATMForce's inner forces */
    int shared_force;        /* the CustomNonbondedForce that the hot kernel also runs, or -1 */
    int32_t pair_type_count; /* if that force is a table of Lennard-Jones coefficients; else 0 */
    size_t pair_types_at, pair_coefficients_at;
    int barostat_frequency; /* 0 if the box never changes */

    double density; /* atoms in a cubic nanometre that capacities allow for */
    int32_t sort_columns[2], sort_layers;
    int32_t pair_parts, pair_warps, pair_blocks;
    int32_t list_entries, list_masks, near_clusters;
    double list_skin;
    size_t exclusion_starts_at, exclusion_items_at;
    int32_t mesh_threads;
    hx_pme_grid grid, prolate_grid;  /* zero if unused */
    const hx_prolate_split *prolate; /* what steps use in place of the System's own PME; or NULL */
    double least_coulomb_cutoff;     /* under that split */

    int32_t alchemical_count;
    size_t alchemical_atoms_at, alchemical_index_at, particles_at, inverse_masses_at;
    int charge_basis_count; /* the charges without offsets, and then what each of `charge_globals` adds */
    int *charge_globals;
    size_t charge_basis_at;
    size_t state_parameter_count;
    size_t tables_at, velocity_parameters_at;
    size_t *pair_parameters_at; /* by force, like the next */
    hx_varying_atoms *varying_atoms;
    bool pairs_by_difference; /* the displaced atoms' group pairs stand in for the hot kernel in u1 - u0 */
    bool varies_widely; /* so many atoms have their own parameters in states that each energy is a whole evaluation */

    /* Packs of forces along constraints, which steps leave out, come first; then those that are the same in every
     * state; then the rest. */
    int term_set_count;
    hx_term_set *term_sets;
    int32_t first_stepped_pack, first_varying_pack, pack_count;
    size_t term_windows_at;

    /* Likewise for the i-atoms of group pairs. The hot kernel's atoms that vary come last, and serve only the energy
     * matrix. Before all others come its atoms that an ATMForce displaces, which serve only for u1 - u0. */
    int group_pair_set_count;
    hx_group_pair_set *group_pair_sets;
    int32_t first_common_i_atom, first_varying_i_atom, first_alchemical_i_atom, i_atom_count, group_pair_warps;

    int shake_arms;
    int32_t shake_threads, water_threads, lone_threads, resident_threads;
    size_t shake_atoms_at, shake_lengths_at, water_atoms_at, water_shapes_at, lone_atoms_at;
    int32_t constraint_block_count, constraint_block_depth, edge_depth, network_atom_count, edge_count,
        most_edges_of_an_atom;
    size_t constraint_block_starts_at, network_atoms_at, edges_at, edge_lengths_at, atom_edge_starts_at, atom_edges_at;
    int32_t large_molecule_count;
    size_t molecule_starts_at, molecule_atoms_at;

    int site_parents;
    size_t site_integers_at, site_reals_at;
    int32_t centroid_count;
    int32_t *first_points; /* by force: what is added to its terms' atoms, which is 0 unless those are centroids */
    size_t centroid_starts_at, centroid_atoms_at, centroid_weights_at;

    /* What each kind of force keeps to itself, in the order of hx_force_table. */
    void *of_kind[HX_MOST_FORCE_KINDS];

    int32_t *integers;
    size_t integer_count, integer_capacity;
    double *reals;
    size_t real_count, real_capacity;
    hx_arena *arena;
} hx_layout;

static inline double hx_sizing_volume(const hx_system *system) {
    const double(*box)[3] = system->sizing_box.vectors;
    return box[0][0] * box[1][1] * box[2][2];
}

/* A replica, and the shadows that an ATMForce gives it (forces/atm.h). */
static inline int hx_copies_of_a_replica(const hx_layout *layout) {
    return layout->system->atm ? 1 + HX_ATM_FRAMES : 1;
}

/* All the shadows of a batch fit one launch. */
static inline int32_t hx_largest_batch(const hx_layout *layout) {
    return layout->system->atm ? HX_MAX_BATCH_SIZE / HX_ATM_FRAMES : HX_MAX_BATCH_SIZE;
}

/* Sorted atoms, with the padding of the last cluster. */
static inline int32_t hx_slot_count(const hx_layout *layout) {
    return hx_round_up(layout->system->atom_count, HX_CLUSTER);
}

#endif
