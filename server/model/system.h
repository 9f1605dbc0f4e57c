/* A System, as read from OpenMM's XML and lowered to the few shapes that the engines run.
 * It is what the XML says; fit.h adapts it to a run. It is immutable and validated: every index is in range and every
 * number finite. Units are OpenMM's. */
#ifndef HX_MODEL_SYSTEM_H
#define HX_MODEL_SYSTEM_H

#include "base/error.h"
#include "base/lists.h"
#include "model/formula.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Rows are the vectors a, b and c, in OpenMM's reduced form: lower triangular, with a positive diagonal. */
typedef struct {
    double vectors[3][3];
} hx_box;

typedef struct {
    const char *name;
    double default_value;
} hx_global;

/* A force's parameters, with a row for each term, particle or exception in the XML's order. Columns are in the order in
 * which OpenMM's addBond and its like take them. States may have values of their own (parameters.h), and derivatives by
 * the parameters have the same shape. */
typedef struct {
    /* Unique: the force's name, then "#" and its index if another force has that name, then ".exceptions" for those. */
    const char *name;
    int force;
    int32_t row_count;
    int column_count;
    const char *const *columns;
    const double *values;          /* [row_count][column_count]: the System's own, before any offsets */
    size_t first_row, first_value; /* with all of the System's tables laid end to end */
    /* The rows that each state has its own values for: none, unless the System is a variant. */
    int32_t varying_count;
    const int32_t *varying_rows;   /* ascending */
    const int32_t *varying_places; /* if any vary: each row's place among them, or -1 */
    size_t first_varying_value;    /* in hx_state.parameters */
} hx_parameter_table;

static inline bool hx_row_varies(const hx_parameter_table *table, int32_t row) {
    return table->varying_count > 0 && table->varying_places[row] >= 0;
}

/* Where a row that varies starts in hx_state.parameters. */
static inline size_t hx_varying_row_at(const hx_parameter_table *table, int32_t row) {
    return table->first_varying_value + (size_t)table->varying_places[row] * table->column_count;
}

/* ---- Bonded forces. Harmonic, periodic and custom ones are all a formula in a few measures of a term's atoms. ---- */

typedef enum {
    HX_MEASURE_DISTANCE,
    HX_MEASURE_ANGLE,
    HX_MEASURE_DIHEDRAL, /* OpenMM's sign, in [-pi, pi] */
    HX_MEASURE_X,        /* coordinates are never wrapped */
    HX_MEASURE_Y,
    HX_MEASURE_Z,
    HX_MEASURE_BOX, /* the box's vectors[slots[0]][slots[1]]: it takes no atom, and its derivative is 0 */
} hx_measure_kind;

typedef struct {
    hx_measure_kind kind;
    int slots[4]; /* which of the term's atoms it takes: 2, 3, 4 or 1 of them, by kind */
} hx_measure;

typedef struct {
    int32_t count;
    int arity;
    int32_t *atoms; /* [count][arity] */
    int parameter_count;
    const char **parameter_names;
    double *parameters; /* [count][parameter_count] */
    hx_parameter_table table;
    bool periodic; /* displacements are minimum-image */
    int measure_count;
    hx_measure *measures;
    const hx_formula *formula;
} hx_term_force;

/* Terms between weighted centres of atoms, taken from positions that are never wrapped. */
typedef struct {
    hx_term_force terms; /* its `atoms` are indices of groups */
    hx_lists groups;
    double *weights; /* one for each of groups.items; a group's add up to 1 */
} hx_centroid_force;

/* ---- NonbondedForce ---- */

typedef enum { HX_NO_CUTOFF, HX_CUTOFF_NONPERIODIC, HX_CUTOFF_PERIODIC, HX_PME } hx_pair_method;

typedef struct {
    double charge; /* of an exception: the product of two charges */
    double sigma;
    double epsilon;
} hx_charge_lj;

/* Adds globals[global] * scale to the particle or exception `target`. */
typedef struct {
    int32_t target;
    int global;
    hx_charge_lj scale;
} hx_offset;

/* LJPME's second mesh, on which the r^-6 term is summed. */
typedef struct {
    double alpha;     /* 0: the force has no such mesh */
    double tolerance; /* that alpha and the grid are derived from; 0 if the XML pins them */
    int grid[3];
    double square_sum; /* of the atoms' hx_dispersion_strength, before offsets */
} hx_dispersion_mesh;

typedef struct {
    hx_pair_method method;
    double cutoff;
    double switch_distance; /* negative: Lennard-Jones is not switched */
    double reaction_field_dielectric;
    bool is_ewald_sum;
    double ewald_tolerance; /* that alpha and the grid are derived from (mesh.h); 0 if the XML pins them */
    double ewald_alpha;
    int grid[3];
    int wave_limits[3]; /* 0, but for an Ewald sum: it is HX_PME without the waves from this number up on any axis */
    hx_dispersion_mesh dispersion_mesh;
    bool dispersion_correction;
    bool exceptions_periodic;
    hx_charge_lj *particles; /* [atom_count], before offsets */
    int32_t exception_count;
    hx_atom_pair *exception_atoms;
    hx_charge_lj *exceptions;      /* before offsets */
    hx_lists exclusions;           /* for each atom, every atom that it shares an exception with */
    int32_t particle_offset_count; /* both lists of offsets ascend by target */
    hx_offset *particle_offsets;
    int32_t exception_offset_count;
    hx_offset *exception_offsets;
    hx_parameter_table particle_table, exception_table;
    /* What hx_state_create starts from. */
    double charge_sum; /* before offsets */
    double charge_square_sum;
    double dispersion_coefficient; /* at the globals' defaults, as in OpenMM */
} hx_nonbonded_force;

/* ---- CustomNonbondedForce ---- */

/* Each unordered pair of distinct atoms, one from either set, counts once for each group that holds it. */
typedef struct {
    int32_t sizes[2];
    int32_t *sets[2]; /* ascending, without repeats */
} hx_interaction_group;

typedef struct hx_long_range hx_long_range;

typedef struct {
    hx_pair_method method; /* never HX_PME */
    double cutoff;
    double switch_distance; /* negative: not switched */
    bool long_range_correction;
    int parameter_count;
    const char **parameter_names;
    double *parameters; /* [atom_count][parameter_count] */
    hx_parameter_table table;
    bool *inert; /* [atom_count]: its parameters make the formula zero whatever its partner and the state */
    hx_lists exclusions;
    int group_count; /* 0: all pairs */
    hx_interaction_group *groups;
    const hx_formula *formula;       /* its one measure is r */
    const hx_long_range *long_range; /* what hx_state_create needs for the correction, or NULL */
} hx_pair_force;

/* ---- GBSAOBCForce ---- */

typedef struct {
    double charge;
    double radius; /* above 0.009 nm, the offset that OBC takes from it */
    double scale;
} hx_gbsa_particle;

typedef struct {
    hx_pair_method method; /* never HX_PME */
    double cutoff;
    double solute_dielectric;
    double solvent_dielectric;
    double surface_energy;       /* kJ/mol/nm^2 */
    hx_gbsa_particle *particles; /* [atom_count] */
} hx_gbsa_force;

/* ---- CustomGBForce ---- */

typedef struct {
    hx_pair_method method; /* never HX_PME */
    double cutoff;
    int parameter_count;
    double *parameters; /* [atom_count][parameter_count] */
    hx_lists exclusions;
    const struct hx_gb_formulas *formulas; /* see forces/gb_formulas.h */
} hx_custom_gb_force;

/* Code that serves every kind goes through the table in forces/force_kinds.h. */
typedef enum {
    HX_FORCE_NO_ENERGY, /* a barostat, thermostat, CMMotionRemover or VelocityForce: it keeps its place in the list */
    HX_FORCE_TERMS,
    HX_FORCE_NONBONDED,
    HX_FORCE_PAIRS,
    HX_FORCE_CENTROIDS,
    HX_FORCE_GBSA,
    HX_FORCE_CUSTOM_GB,
    HX_FORCE_STRUCTURE,
    HX_FORCE_COLLECTIVE,
    HX_FORCE_ATM, /* its data is system->atm */
    HX_FORCE_KIND_COUNT,
} hx_force_kind;

typedef struct {
    hx_force_kind kind;
    const char *type; /* OpenMM's class, such as "HarmonicBondForce" */
    const char *name;
    int group;
    bool in_atm; /* it is one of an ATMForce's inner forces, and acts only through that */
    union {
        hx_term_force terms;
        hx_nonbonded_force nonbonded;
        hx_pair_force pairs;
        hx_centroid_force centroids;
        hx_gbsa_force gbsa;
        hx_custom_gb_force custom_gb;
        const struct hx_structure_force *structure;   /* forces/structure.h */
        const struct hx_collective_force *collective; /* forces/collective.h */
    };
} hx_force;

/* ---- Constraints, sorted by the solver that they need. An atom is in at most one water, SHAKE cluster or network.
 * ---- */

typedef struct {
    int32_t atoms[3]; /* the apex, then two atoms of equal mass at equal distance from it */
    double leg;       /* apex to either of the others */
    double base;
} hx_rigid_water;

enum { HX_SHAKE_CLUSTER_ARMS = 4 };

/* Atoms that are each constrained to one centre and to nothing else: X-H bonds. */
typedef struct {
    int32_t centre;
    int arm_count;
    int32_t arms[HX_SHAKE_CLUSTER_ARMS];
    double lengths[HX_SHAKE_CLUSTER_ARMS];
} hx_shake_cluster;

typedef struct {
    int32_t atoms[2];
    double length;
} hx_constraint;

typedef struct {
    int32_t count;
    hx_constraint *all; /* in the XML's order, less those between two massless atoms */
    int32_t water_count;
    hx_rigid_water *waters;
    int32_t shake_cluster_count;
    hx_shake_cluster *shake_clusters;
    hx_lists networks; /* every other connected set, as indices into `all` */
} hx_constraints;

/* ---- Virtual sites. A site is massless, and no site's parent. p0, p1 and so on are its parents' positions. ---- */

typedef enum {
    HX_SITE_AVERAGE,      /* the sum of weights[i] * pi, over two or three parents */
    HX_SITE_OUT_OF_PLANE, /* p0 + weights[0] * a + weights[1] * b + weights[2] * (a x b); a = p1 - p0, b = p2 - p0 */
    /* Three weighted sums give an origin and directions x and y. With z = x cross y and then y = z cross x, the site
     * is at `position` along the three unit vectors. */
    HX_SITE_LOCAL_COORDINATES,
} hx_site_kind;

enum { HX_SITE_PARENTS = 8 };

typedef struct {
    hx_site_kind kind;
    int32_t atom;
    int parent_count;
    int32_t parents[HX_SITE_PARENTS];
    double weights[HX_SITE_PARENTS]; /* in local coordinates: the origin's */
    double x_weights[HX_SITE_PARENTS];
    double y_weights[HX_SITE_PARENTS];
    double position[3];
} hx_virtual_site;

/* ---- Barostats ---- */

typedef enum {
    HX_BAROSTAT_NONE,
    HX_BAROSTAT_ISOTROPIC,
    HX_BAROSTAT_ANISOTROPIC,
    HX_BAROSTAT_MEMBRANE,
} hx_barostat_kind;

typedef struct {
    hx_barostat_kind kind;
    int frequency; /* steps between moves; 0: it never moves */
    double pressure;
    double temperature;
    bool scales[3];             /* the axes that a move may pick; a membrane's z is not one if it is fixed or tied */
    double pressure_offsets[3]; /* anisotropic: a move along axis i works against the state's pressure plus this */
    double surface_tension;     /* membrane, in bar nm: the enthalpy has -surface_tension * a_x * b_y */
    bool couples_xy;            /* membrane: x and y scale together */
    bool keeps_volume;          /* membrane: z is tied to x and y so that the volume stays */
} hx_barostat;

/* Whether a barostat is there and on. */
static inline bool hx_barostat_acts(const hx_barostat *barostat) {
    return barostat->kind != HX_BAROSTAT_NONE && barostat->frequency > 0;
}

/* The names that OpenMM gives a barostat's settings among a State's parameters. NULL where it has no such setting. */
typedef struct {
    const char *temperature;
    const char *pressures[3]; /* for each axis, or only the first for all */
    const char *surface_tension;
} hx_barostat_names;

extern const hx_barostat_names hx_barostat_parameters[HX_BAROSTAT_MEMBRANE + 1];

typedef struct hx_system {
    int32_t atom_count;
    double *masses; /* 0: the atom does not move */
    hx_box default_box;
    hx_box sizing_box;      /* engines size their lists for it: the default box, unless a fit (fit.h) has another */
    bool periodic;          /* some force uses the box */
    double periodic_cutoff; /* the longest cutoff of a periodic pair force, or 0 */
    hx_constraints constraints;
    int32_t site_count;
    hx_virtual_site *sites; /* ascending by atom */
    hx_lists molecules;     /* what a barostat moves as one, as OpenMM finds it */
    int global_count;
    hx_global *globals;
    bool *acts_beyond_terms; /* by global: a force has it that is not bonded, external or a CustomCVForce */
    int force_count;
    hx_force *forces;    /* in the XML's order, empty ones included; then an ATMForce's inner forces */
    int nonbonded_index; /* of the one NonbondedForce in `forces`, or -1 */
    /* Of every force with per-term or per-particle parameters but CMAP and implicit solvent, in the forces' order. */
    int parameter_table_count;
    const hx_parameter_table **parameter_tables;
    size_t parameter_row_count, parameter_value_count; /* of all the tables */
    size_t varying_value_count;                        /* of their rows that vary */
    hx_tables tables;
    hx_barostat barostat;
    double thermostat_temperature;  /* an AndersenThermostat's, or 0 */
    const struct hx_atm_force *atm; /* or NULL: see forces/atm.h */
    /* Or NULL. With one, steps are velocity Verlet: see velocity_force.h. */
    const struct hx_velocity_force *velocity_force;
    int centre_of_mass_frequency;     /* steps between removals of the total momentum; 0: never */
    const char *tie_to_space;         /* what keeps the total momentum from being conserved, in words; or NULL */
    const struct hx_links *links;     /* that the box may cut (whole.h); NULL if there are none */
    const struct hx_system *unfitted; /* of a fitted System (fit.h), the one that it was made from; else NULL */
    const struct hx_table_origin *table_origins; /* of a subsystem (subsystem.h); else NULL */
    hx_arena *arena;                             /* owns all of the above; a variant's, only what differs */
} hx_system;

typedef struct {
    int32_t atoms;
    size_t expression_bytes;
    int expression_depth;
    int32_t states;
} hx_model_limits;

extern const hx_model_limits hx_default_model_limits;

hx_status hx_system_parse(const char *xml, size_t size, const hx_model_limits *limits, hx_system **system,
                          hx_error *error);
void hx_system_free(hx_system *system);

/* The index of a global parameter, or -1. */
int hx_system_find_global(const hx_system *system, const char *name);

/* Those that are not inside an ATMForce. Clients know of no others. */
int hx_system_outer_force_count(const hx_system *system);

/* Particles with mass, times three, less constraints and any removed momentum. */
int64_t hx_system_degrees_of_freedom(const hx_system *system);

/* Gives the same lattice in reduced form, if a lies along x and b in the xy plane but for rounding. A box that is
 * reduced already keeps its bits. */
void hx_box_reduce(hx_box *box);

/* Refuses a box that is not finite, not reduced, or narrower than twice the cutoff. Any box suits a System that is not
 * periodic. */
hx_status hx_system_check_box(const hx_system *system, const hx_box *box, hx_error *error);

#endif
