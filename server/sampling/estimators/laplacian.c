#include "sampling/estimators/laplacian.h"

#include <math.h>
#include <stddef.h>

static double *row_of(const hx_laplacian *laplacian, int32_t node) {
    return laplacian->links + (size_t)node * laplacian->size;
}

void hx_laplacian_factor(hx_laplacian *laplacian, double weakest) {
    for (int32_t node = laplacian->size - 1; node >= 0; node--) {
        if (laplacian->is_cancelled && *laplacian->is_cancelled)
            return;
        const double *links = row_of(laplacian, node);
        double pivot = laplacian->leaks[node];
        for (int32_t i = 0; i < node; i++)
            pivot += links[i];
        laplacian->pivots[node] = pivot < weakest ? 0 : pivot;
        if (pivot < weakest)
            continue;
        for (int32_t i = 0; i < node; i++) {
            if (links[i] == 0)
                continue;
            const double share = links[i] / pivot;
            double *target = row_of(laplacian, i);
            for (int32_t j = 0; j < i; j++)
                target[j] += share * links[j];
            laplacian->leaks[i] += share * laplacian->leaks[node];
        }
    }
}

static void substitute(const hx_laplacian *laplacian, double at_first_root, double *vector) {
    for (int32_t node = 0; node < laplacian->size; node++) {
        if (laplacian->pivots[node] == 0) {
            vector[node] = node == 0 ? at_first_root : 0;
            continue;
        }
        const double *links = row_of(laplacian, node);
        double sum = vector[node];
        for (int32_t i = 0; i < node; i++)
            sum += links[i] * vector[i];
        vector[node] = sum / laplacian->pivots[node];
    }
}

double hx_laplacian_solve(const hx_laplacian *laplacian, double *vector) {
    double imbalance = 0;
    for (int32_t node = laplacian->size - 1; node >= 0; node--) {
        if (laplacian->pivots[node] == 0) {
            imbalance = fmax(imbalance, fabs(vector[node]));
            continue;
        }
        const double *links = row_of(laplacian, node);
        const double flow = vector[node] / laplacian->pivots[node];
        for (int32_t i = 0; i < node; i++)
            vector[i] += links[i] * flow;
    }
    substitute(laplacian, 0, vector);
    return imbalance;
}

void hx_laplacian_reach(const hx_laplacian *laplacian, double *reach) {
    for (int32_t node = 0; node < laplacian->size; node++)
        reach[node] = 0;
    substitute(laplacian, 1, reach);
    for (int32_t node = 0; node < laplacian->size; node++)
        reach[node] = round(reach[node]);
}
