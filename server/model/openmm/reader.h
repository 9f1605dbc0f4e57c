/* What the readers of a System's parts share. */
#ifndef HX_MODEL_OPENMM_READER_H
#define HX_MODEL_OPENMM_READER_H

#include "model/expression/tabulated.h"
#include "model/openmm/xml.h"

typedef struct {
    hx_build *build;
    const hx_model_limits *limits;
    hx_system *system;
    int32_t *molecules; /* disjoint sets of atoms */
    hx_table_store tables;
    int64_t formula_size;           /* registers, over all forces */
    int64_t inert_work_left;        /* node visits that the search for inert atoms may still spend */
    int64_t structure_members;      /* atoms, over all groups of forces/structure.h */
    double listed_pair_size;        /* atoms and parameters, over all forces of hx_read_listed_pairs */
    const hx_element *inner_forces; /* the <Forces> of the ATMForce, which are read after the System's own */
    char refusals[HX_ERROR_MESSAGE_BYTES];
} hx_reader;

enum { HX_MAX_GLOBALS = 4096 };

/* Notes something that hrexd lacks. Reading goes on, so that one message can name all of them. */
void hx_reader_refuse(hx_reader *reader, const char *what);

/* Attribute names that count from 1, such as p1 and p2. */
const char **hx_reader_numbered(hx_reader *reader, const char *prefix, int count);

int32_t hx_reader_atom(hx_reader *reader, const hx_element *element, const char *name);

/* A force's <Particles>, which must have one child for each atom. */
const hx_element *hx_reader_particles(hx_reader *reader, const hx_element *force);

/* Reads p1 and p2 of each child. Fails on a pair that is given twice or names one atom twice. */
hx_atom_pair *hx_reader_atom_pairs(hx_reader *reader, const hx_element *list, hx_lists *partners);

/* Reads `cutoff` (0 without one), and notes what a periodic method means for the box. */
double hx_reader_cutoff(hx_reader *reader, const hx_element *force, hx_pair_method method);

/* Negative if the force is not switched. */
double hx_reader_switch_distance(hx_reader *reader, const hx_element *force, hx_pair_method method, double cutoff);

/* Adds a force's globals to the System's. Returns their names, with the System's index as each one's value. */
hx_keys hx_reader_globals(hx_reader *reader, const hx_element *force);

/* The names in a list such as <PerBondParameters>, kept. */
const char **hx_reader_parameter_names(hx_reader *reader, const hx_element *list);

/* Reads the attributes `names` of each child into a kept array. */
double *hx_reader_parameters(hx_reader *reader, const hx_element *list, const char *const *names, int count);

/* A scope on a new graph, with the force's globals and tabulated functions. */
hx_scope *hx_reader_scope(hx_reader *reader, const hx_element *force);

/* Parses an attribute; a failure names it. */
hx_node_id hx_reader_expression(hx_reader *reader, hx_scope *scope, const hx_element *element, const char *name);

/* Counts a formula against the limit for a whole System. */
void hx_reader_count_formula(hx_reader *reader, const hx_formula *formula);

/* Reads the <Values> or other list whose children each have the attribute `name`; `count` of them must be there. */
double *hx_reader_table_values(hx_reader *reader, const hx_element *list, const char *name, double count);

/* ---- The parts ---- */

typedef void hx_force_reader(hx_reader *reader, const hx_element *element, hx_force *force);

/* A class of OpenMM's Force. */
typedef struct hx_force_type {
    const char *name;
    int newest_version; /* of its XML */
    hx_force_reader *read;
} hx_force_type;

/* Reads a <Force> of any class. One that is refused is left with no energy. */
hx_force_reader hx_read_force;
void hx_read_force_as(hx_reader *reader, const hx_element *element, const hx_force_type *type, hx_force_kind kind,
                      hx_force *force);

/* A CustomNonbondedForce as terms, one for each of its pairs. That is how it serves as a collective variable. */
hx_force_reader hx_read_listed_pairs;

hx_force_reader hx_read_standard_terms, hx_read_custom_terms, hx_read_cmap, hx_read_external, hx_read_compound,
    hx_read_centroids, hx_read_atm, hx_read_nonbonded, hx_read_custom_nonbonded, hx_read_custom_gb,
    hx_read_isotropic_barostat, hx_read_anisotropic_barostat, hx_read_membrane_barostat, hx_read_thermostat,
    hx_read_motion_remover;

/* A VelocityForce is read in two passes: its globals in their turn, and the rest once all other forces are known. */
hx_force_reader hx_read_velocity_globals;
void hx_read_velocity_forces(hx_reader *reader, const hx_element *list);

void hx_read_particles(hx_reader *reader, const hx_element *list);
void hx_read_constraints(hx_reader *reader, const hx_element *list);

#endif
