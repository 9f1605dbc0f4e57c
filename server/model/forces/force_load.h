/* The work of one evaluation of a force, as counts. scheduler/cost.c turns them into seconds. */
#ifndef HX_MODEL_FORCES_FORCE_LOAD_H
#define HX_MODEL_FORCES_FORCE_LOAD_H

#include "model/expression/program.h"
#include "model/system.h"

typedef enum { HX_LOAD_TERMS, HX_LOAD_PAIRS, HX_LOAD_ATOMS, HX_LOAD_GRID } hx_load_kind;

enum { HX_MAX_FORCE_LOADS = 6 };

/* How much longer a GPU takes for work that one block does, than for work that is spread over the card. */
enum { HX_ONE_BLOCK_WEIGHT = 10 };

typedef struct {
    hx_load_kind kind;
    double count;              /* of terms, atoms or grid points; pairs are counted in a frame */
    double weight;             /* a term's measures, the passes over the atoms, or the sum of a grid's prime factors */
    const hx_formula *formula; /* that each term or pair goes through; or NULL */
    double varying_share;      /* of the work, which is done anew in each state */
    struct {
        hx_pair_method method;
        double cutoff;
        bool ignores_cutoff; /* the engine visits every pair, whatever the method */
        int group_count;     /* 0: all pairs */
        const hx_interaction_group *groups;
        double seconds_each; /* 0: as for a NonbondedForce, or for the formula if there is one */
    } pairs;
    struct {
        bool is_ewald_sum;
        int extra_solutions; /* in a row of the energy matrix */
    } grid;
} hx_force_load;

/* The varying_share of terms or pairs that each take `rows_each` rows of the table. */
static inline double hx_varying_share(const hx_formula *formula, const hx_parameter_table *table, int rows_each) {
    return formula->globals.count > 0
               ? 1
               : (double)rows_each * table->varying_count / (table->row_count > 1 ? table->row_count : 1);
}

#endif
