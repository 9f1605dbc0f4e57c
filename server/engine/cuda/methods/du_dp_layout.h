/* Every derivative that a System has, cut into the parts of kernels/methods/du_dp.cu. Making this needs no GPU. */
#ifndef HX_CUDA_METHODS_DU_DP_LAYOUT_H
#define HX_CUDA_METHODS_DU_DP_LAYOUT_H

#include "engine/cuda/codegen/layout.h"
#include "model/derivatives.h"

/* A parameter table on the card. NonbondedForce's have their offsets applied. */
typedef struct {
    const hx_parameter_table *table;
    size_t values_at;      /* in `reals`: the System's own */
    int32_t varying_count; /* rows that differ between states */
    int32_t *varying_rows;
    size_t varying_index_at; /* in `integers`: each row's index among them, or -1 */
    size_t state_at;
} hx_du_dp_table;

typedef enum { HX_DU_DP_OF_TERMS, HX_DU_DP_OF_EXCEPTIONS, HX_DU_DP_OF_PAIRS, HX_DU_DP_OF_PARTICLES } hx_du_dp_kind;

typedef struct {
    hx_du_dp_kind kind;
    int force;
    int table;
    bool for_globals; /* a formula's derivatives by them; NonbondedForce's rows that have offsets */
    int32_t count;    /* of rows */
    int width;
    size_t rows_at;
    bool uses_box;
    /* Terms and exceptions: */
    int arity;
    size_t atoms_at;
    /* Atoms: */
    int32_t class_count;
    size_t classes_at, own_classes_at, weights_at, exclusion_starts_at, exclusion_items_at;
} hx_du_dp_part;

typedef struct {
    const hx_layout *layout;
    hx_layout storage;         /* only for its `integers` and `reals` */
    hx_derived_force *derived; /* by force */
    int table_count;
    hx_du_dp_table *tables;
    int part_count;
    hx_du_dp_part *parts;
    size_t state_reals;
    hx_arena *arena;
} hx_du_dp_layout;

/* Passes over a force whose derivatives are past a limit: hx_derivatives_create refuses those who ask for them. */
hx_status hx_du_dp_layout_make(const hx_layout *layout, hx_du_dp_layout *du_dp, hx_error *error);
void hx_du_dp_layout_close(hx_du_dp_layout *du_dp);

/* An hx_module_recipe's `print`, whose argument is the layout of the derivatives. Part n has the kernel du_dp_n. */
void hx_du_dp_print(const hx_layout *layout, const void *argument, FILE *out);

#endif
