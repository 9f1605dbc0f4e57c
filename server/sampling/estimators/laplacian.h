/* Linear systems in the Laplacian of a weighted graph, which MBAR's Hessian is. Nodes are eliminated without any
 * subtraction, so that a weak link keeps its precision beside strong ones. */
#ifndef HX_SAMPLING_ESTIMATORS_LAPLACIAN_H
#define HX_SAMPLING_ESTIMATORS_LAPLACIAN_H

#include <stdatomic.h>
#include <stdint.h>

/* The caller owns the arrays. */
typedef struct {
    int32_t size;
    double *links;                   /* [size][size]; only entries [i][j] with j < i are used */
    double *leaks;                   /* [size]: added to the diagonal */
    double *pivots;                  /* [size]; 0 for the lowest node of each connected part without a leak: its root */
    const atomic_bool *is_cancelled; /* NULL, or a flag that cuts the factoring short and leaves it meaningless */
} hx_laplacian;

/* Factors in place. A node that hangs by less than `weakest` becomes a root. */
void hx_laplacian_factor(hx_laplacian *laplacian, double weakest);

/* Replaces a right-hand side by the solution that is 0 at every root. Returns the largest imbalance at a root, which is
 * 0 if the right-hand side sums to 0 over each connected part. */
double hx_laplacian_solve(const hx_laplacian *laplacian, double *vector);

/* Sets reach[i] to 1 if node i is connected to node 0, else 0. */
void hx_laplacian_reach(const hx_laplacian *laplacian, double *reach);

#endif
