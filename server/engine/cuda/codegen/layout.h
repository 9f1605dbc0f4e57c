/* A System, lowered to the tables and the sizes that the kernels are compiled for. Making a layout needs no GPU.
 *
 * Most tables are stretches of two arrays, `integers` and `reals`; a field that ends in _at says where one starts. */
#ifndef HX_CUDA_CODEGEN_LAYOUT_H
#define HX_CUDA_CODEGEN_LAYOUT_H

#include "base/build.h"
#include "core/records.h"
#include "engine/cuda/forces/pme/prolate_split.h"
#include "engine/engine.h"
#include "engine/pair_classes.h"

enum {
    HX_PACK = 32,           /* terms or constraint groups that a warp takes */
    HX_RESIDENT_ATOMS = 256 /* the most that the single-launch path takes */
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
    bool pme;
    bool charged, has_lennard_jones;
    int shared_force;        /* the CustomNonbondedForce that the hot kernel also runs, or -1 */
    int32_t pair_type_count; /* if that force is a table of Lennard-Jones coefficients; else 0 */
    size_t pair_types_at, pair_coefficients_at;
    int barostat_frequency; /* 0 if the box never changes */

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
    bool varies_widely; /* so many atoms have their own rows in states that each energy is a whole evaluation */

    /* Packs that only constraints feel come first, then those that are the same in every state, then the rest. */
    int term_set_count;
    hx_term_set *term_sets;
    int32_t first_felt_pack, first_varying_pack, pack_count;
    size_t term_windows_at;

    /* Likewise for rows. Those of the hot kernel's atoms that vary come last, and serve the energy matrix alone. */
    int group_pair_set_count;
    hx_group_pair_set *group_pair_sets;
    int32_t first_varying_i_atom, first_alchemical_i_atom, i_atom_count, group_pair_warps;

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
    int32_t *first_centroids; /* by force */
    size_t centroid_starts_at, centroid_atoms_at, centroid_weights_at;
    int solvation_count;
    hx_gbsa_record *solvations;
    int32_t gbsa_parts; /* warps for each cluster; 0 if no solvation is tiled */

    int32_t *integers;
    size_t integer_count, integer_capacity;
    double *reals;
    size_t real_count, real_capacity;
    hx_arena *arena;
} hx_layout;

hx_status hx_layout_make(const hx_system *system, const hx_context_options *options, hx_layout *layout,
                         hx_error *error);
void hx_layout_close(hx_layout *layout);

/* How many reals follow a state's header on the card, and their values. */
size_t hx_layout_state_size(const hx_layout *layout);
hx_status hx_layout_fill_state(const hx_layout *layout, const hx_state *state, double *reals, hx_error *error);

/* A launch shape or a capacity: HREX_TUNE_<name> if that is set, else `usual`. None of them changes a result's bits. */
int32_t hx_tunable(const char *name, int32_t usual);

static inline int32_t hx_divide_up(int32_t count, int32_t size) {
    return (count + size - 1) / size;
}

static inline int32_t hx_round_up(int32_t count, int32_t size) {
    return hx_divide_up(count, size) * size;
}

static inline int32_t hx_least(int32_t a, int32_t b) {
    return a < b ? a : b;
}

static inline int32_t hx_most(int32_t a, int32_t b) {
    return a > b ? a : b;
}

/* ---- For the files that make a layout ---- */

/* These append a stretch, which starts on a line of the card's cache, and return where. They may move the array. */
size_t hx_layout_add_integers(hx_build *build, hx_layout *layout, size_t count, int32_t fill);
size_t hx_layout_add_reals(hx_build *build, hx_layout *layout, size_t count);
size_t hx_layout_copy_integers(hx_build *build, hx_layout *layout, const int32_t *values, size_t count);
size_t hx_layout_copy_reals(hx_build *build, hx_layout *layout, const double *values, size_t count);

/* The same among each state's parameters. */
size_t hx_layout_add_state_parameters(hx_build *build, hx_layout *layout, size_t count);

/* The terms of a force that has them, or NULL. */
const hx_term_force *hx_terms_of(const hx_force *force);

bool hx_layout_is_alchemical(const hx_layout *layout, int32_t atom);
bool hx_formula_varies(const hx_system *system, const hx_formula *formula);
bool hx_list_holds(const hx_lists *lists, int32_t list, int32_t item);

/* Atoms that may have Lennard-Jones are sorted first in their cluster. */
void hx_layout_mark_lennard_jones(hx_layout *layout, int32_t atom, bool may_have);

static inline double hx_sizing_volume(const hx_system *system) {
    const double(*box)[3] = system->sizing_box.vectors;
    return box[0][0] * box[1][1] * box[2][2];
}

void hx_layout_particles(hx_build *build, hx_layout *layout);
void hx_layout_pme(hx_layout *layout, double density);
void hx_layout_pair_types(hx_build *build, hx_layout *layout);
void hx_layout_constraint_groups(hx_build *build, hx_layout *layout);
void hx_layout_constraint_blocks(hx_build *build, hx_layout *layout, bool *grouped);
void hx_layout_sites(hx_build *build, hx_layout *layout);
void hx_layout_molecules(hx_build *build, hx_layout *layout);
void hx_layout_terms(hx_build *build, hx_layout *layout);
void hx_layout_group_pairs(hx_build *build, hx_layout *layout);

/* Writes the parameter columns of a set of formula terms or custom pairs: a state's, or with none the System's. */
void hx_layout_fill_formula(const hx_layout *layout, const hx_term_set *set, const hx_state *state, double *columns);

/* Writes the parameter columns of a set of NonbondedForce's terms. */
void hx_layout_fill_nonbonded(const hx_term_set *set, const hx_nonbonded_term *terms, const hx_charge_lj *particles,
                              const hx_charge_lj *exceptions, double *columns);

#endif
