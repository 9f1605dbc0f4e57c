/* Tabulated functions. Their numbers go into the System's tables; a call becomes arithmetic on look-ups in the graph,
 * so it is differentiated, run and printed like the rest of a formula. */
#ifndef HX_MODEL_EXPRESSION_TABULATED_H
#define HX_MODEL_EXPRESSION_TABULATED_H

#include "model/expression/parser.h"

typedef struct {
    int dimensions; /* 1 to 3 */
    int32_t sizes[3];
    const double *values; /* the first axis runs fastest */
    bool continuous;      /* a cubic spline through the values; if not, the nearest of them */
    bool periodic;        /* along each axis, the last value repeats the first */
    double lows[3];
    double highs[3];
    size_t start; /* within the tables, once it is stored */
} hx_tabulated;

/* The System's tables while they grow. */
typedef struct {
    hx_tables *tables;
    size_t capacity;
} hx_table_store;

void hx_tabulated_store(hx_build *build, hx_tabulated *function, hx_table_store *store);

/* The function must be stored, and must outlive the scope. */
hx_function hx_tabulated_function(const char *name, const hx_tabulated *function);

/* cmap(start, size, phi, psi): a stored periodic map of size by size cells that `start`s within the tables. */
hx_function hx_cmap_function(const hx_tables *tables);

#endif
