/* A CustomGBForce's expressions, as the three passes over the pairs that both engines run:
 *
 *   screening   each atom sums the first computed value over the others
 *   energy      the energy, the forces at fixed computed values, and the energy's derivatives by those values
 *   chain       the forces that act through the computed values
 *
 * Whatever in a pair's formula depends on one atom alone, or on globals, is a "term" of that atom. Each pass begins
 * with a formula for each atom, which yields its terms; the formula for a pair then reads nothing else but the
 * distance. */
#ifndef HX_MODEL_FORCES_GB_FORMULAS_H
#define HX_MODEL_FORCES_GB_FORMULAS_H

#include "model/expression/graph.h"
#include "model/system.h"

enum { HX_GB_MOST_TERMS = 60, HX_GB_MOST_CARRIED_VALUES = 8 };

typedef enum { HX_GB_SCREENING, HX_GB_ENERGY, HX_GB_CHAIN, HX_GB_PASSES } hx_gb_pass_id;

/* The measures of an atom's formula, which also reads its parameters and the globals. It yields the atom's own energy
 * (in the second pass), and as derivatives the force on it (in the third) and then its terms. */
enum {
    HX_GB_SUM,      /* of the first pass */
    HX_GB_POSITION, /* x, y and z */
    HX_GB_DU_DVALUES = HX_GB_POSITION + 3,
    HX_GB_ATOM_MEASURES = HX_GB_DU_DVALUES + HX_GB_MOST_CARRIED_VALUES,
};

enum { HX_GB_FIRST_TERM = 3 };

/* The measures of a pair's formula. Its parameter 2 t is the first atom's term t, and 2 t + 1 the second's. It yields:
 *
 *   screening   what the second atom adds to the first's sum
 *   energy      the energy, and as derivatives the force over r and then, for each carried value, the energy's
 *               derivative by the first atom's and by the second's
 *   chain       the force over r that acts through the first atom's sum */
enum { HX_GB_R2, HX_GB_R, HX_GB_INVERSE_R, HX_GB_INCLUDED /* 0 for an excluded pair, else 1 */, HX_GB_PAIR_MEASURES };

typedef struct {
    int term_count;
    bool has_pairs, has_exclusions;
    const hx_formula *of_atom, *of_pair;
    const hx_formula *of_far_pair; /* the same from `far_distance` on, with fewer operations; or `of_pair` itself */
} hx_gb_pass;

typedef struct hx_gb_formulas {
    hx_gb_pass passes[HX_GB_PASSES];
    int carried_count; /* the computed values that depend on positions, and that a pair's energy reads */
    double far_distance;
} hx_gb_formulas;

/* The expressions as they were read, with each computed value after the first written out in place. */
typedef struct {
    hx_graph *graph;
    int input_count;
    hx_node_id *inputs; /* what pairs may read of an atom: its parameters, and then its computed values */
    hx_node_id screening, atom_energy, pair_energy;
} hx_gb_expressions;

/* The leaf by which `screening` and `pair_energy` read an input of the first atom (side 0) or the second. */
hx_node_id hx_gb_input_leaf(hx_graph *graph, int input, int side);

/* The result is kept. `force` has its method and its parameters. */
const hx_gb_formulas *hx_gb_compile(const hx_gb_expressions *expressions, const hx_custom_gb_force *force,
                                    const hx_system *system);

bool hx_gb_reads_global(const hx_gb_formulas *formulas, int global);
bool hx_gb_reads_globals(const hx_gb_formulas *formulas);
bool hx_gb_reads_positions(const hx_gb_formulas *formulas);

#endif
