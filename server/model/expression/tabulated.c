/* A spline is stored as the coefficients of one polynomial for each cell, in the position within the cell from 0 to 1:
 * 4, 16 or 64 numbers, with the first axis's power running fastest. Its ends are natural or periodic, and in two or
 * three dimensions it is the tensor product, all as in OpenMM. */
#include "model/expression/tabulated.h"

#include <string.h>

/* A float, which indexes the tables on the GPU, holds every whole number up to this. */
enum { MAX_TABLE_NUMBERS = 1 << 24 };

/* ---- Fitting ---- */

/* Solves m[i - 1] + 4 m[i] + m[i + 1] = right[i] in place, for i from 1 to n - 1, with m[0] = m[n] = 0. */
static void solve_natural(double *right, int32_t n, double *pivots) {
    right[0] = right[n] = pivots[0] = 0;
    for (int32_t i = 1; i < n; i++) {
        pivots[i] = 1 / (4 - pivots[i - 1]);
        right[i] = (right[i] - right[i - 1]) * pivots[i];
    }
    for (int32_t i = n - 1; i > 0; i--)
        right[i] -= pivots[i] * right[i + 1];
}

/* The second derivatives at the n + 1 points `y`. `work` holds 2 (n + 1) numbers. */
static void fit_curvatures(const double *y, int32_t n, bool periodic, double *curvatures, double *work) {
    for (int32_t i = 1; i < n; i++)
        curvatures[i] = 6 * (y[i - 1] - 2 * y[i] + y[i + 1]);
    solve_natural(curvatures, n, work);
    if (!periodic)
        return;
    /* Add as much of the solution with a curvature of 1 at both ends as makes the derivatives meet there. */
    double *unit = memset(work + n + 1, 0, (size_t)(n + 1) * sizeof(double));
    unit[1] -= 1;
    unit[n - 1] -= 1;
    solve_natural(unit, n, work);
    unit[0] = unit[n] = 1;
    const double wanted = 6 * (y[n - 1] - y[n] - y[0] + y[1]);
    const double ends = (wanted - curvatures[1] - curvatures[n - 1]) / (4 + unit[1] + unit[n - 1]);
    for (int32_t i = 0; i <= n; i++)
        curvatures[i] += ends * unit[i];
}

/* Turns points[outer][n + 1][inner][width] into cubics[outer][n][inner][4][width]. */
static void fit_axis(hx_build *build, const double *points, size_t outer, int32_t n, size_t inner, size_t width,
                     bool periodic, double *cubics) {
    double *y = HX_SCRATCH(build, 4 * (size_t)(n + 1), double), *m = y + n + 1;
    const size_t line_stride = inner * width;
    for (size_t line = 0; line < outer * line_stride; line++) {
        const size_t block = line / line_stride, within = line % line_stride;
        for (int32_t i = 0; i <= n; i++)
            y[i] = points[(block * (n + 1) + i) * line_stride + within];
        fit_curvatures(y, n, periodic, m, m + n + 1);
        for (int32_t i = 0; i < n; i++) {
            double *cubic = cubics + ((block * n + i) * inner + within / width) * 4 * width + within % width;
            cubic[0] = y[i];
            cubic[width] = y[i + 1] - y[i] - (2 * m[i] + m[i + 1]) / 6;
            cubic[2 * width] = m[i] / 2;
            cubic[3 * width] = (m[i + 1] - m[i]) / 6;
        }
    }
}

static size_t stored_size(const hx_tabulated *function) {
    size_t size = 1;
    for (int axis = 0; axis < function->dimensions; axis++)
        size *= function->continuous ? 4 * (size_t)(function->sizes[axis] - 1) : (size_t)function->sizes[axis];
    return size;
}

static const double *fit_spline(hx_build *build, const hx_tabulated *function) {
    size_t outer = 1, inner = 1, width = 1;
    for (int axis = 0; axis < function->dimensions; axis++)
        outer *= (size_t)function->sizes[axis];
    const double *points = function->values;
    for (int axis = 0; axis < function->dimensions; axis++) {
        const int32_t n = function->sizes[axis] - 1;
        outer /= (size_t)n + 1;
        double *cubics = HX_SCRATCH(build, outer * n * inner * 4 * width, double);
        fit_axis(build, points, outer, n, inner, width, function->periodic, cubics);
        points = cubics;
        inner *= (size_t)n;
        width *= 4;
    }
    return points;
}

void hx_tabulated_store(hx_build *build, hx_tabulated *function, hx_table_store *store) {
    hx_tables *tables = store->tables;
    const size_t size = stored_size(function);
    if (size > MAX_TABLE_NUMBERS - tables->count)
        hx_build_fail(build, HX_LIMIT_EXCEEDED,
                      "the System's tables are past the limit of %d numbers (a spline takes 4, 16 or 64 for each cell)",
                      MAX_TABLE_NUMBERS);
    if (tables->count + size > store->capacity) {
        store->capacity = tables->count + size > 2 * store->capacity ? tables->count + size : 2 * store->capacity;
        double *larger = HX_KEEP(build, store->capacity, double);
        tables->values = tables->count ? memcpy(larger, tables->values, tables->count * sizeof(double)) : larger;
    }
    function->start = tables->count;
    memcpy(tables->values + tables->count, function->continuous ? fit_spline(build, function) : function->values,
           size * sizeof(double));
    tables->count += size;
}

/* ---- Calls ---- */

static hx_node_id look_up(hx_graph *graph, hx_node_id index, size_t start, size_t last) {
    const hx_node_id start_node = hx_graph_constant(graph, (double)start);
    const hx_node_id last_node = hx_graph_constant(graph, (double)last);
    return hx_graph_intern(graph, (hx_node){.op = HX_OP_LOOKUP, .operands = {index, start_node, last_node}});
}

/* floor(position), held between 0 and `last`. */
static hx_node_id cell_of(hx_graph *graph, hx_node_id position, hx_node_id last) {
    const hx_node_id zero = hx_graph_constant(graph, 0);
    const hx_node_id whole = hx_graph_binary(graph, HX_OP_MAX, hx_graph_unary(graph, HX_OP_FLOOR, position), zero);
    return hx_graph_binary(graph, HX_OP_MIN, whole, last);
}

static hx_node_id fraction_of(hx_graph *graph, hx_node_id a) {
    return hx_graph_subtract(graph, a, hx_graph_unary(graph, HX_OP_FLOOR, a));
}

/* The polynomial in `offsets` whose coefficients start at tables[start + index]. */
static hx_node_id polynomial(hx_graph *graph, const hx_node_id *offsets, int dimensions, hx_node_id index, size_t start,
                             size_t last) {
    if (dimensions == 0)
        return look_up(graph, index, start, last);
    const size_t stride = (size_t)1 << 2 * (dimensions - 1);
    hx_node_id sum = hx_graph_constant(graph, 0);
    for (int power = 3; power >= 0; power--) {
        const hx_node_id coefficient = polynomial(graph, offsets, dimensions - 1, index, start + power * stride, last);
        sum = hx_graph_add(graph, hx_graph_multiply(graph, sum, offsets[dimensions - 1]), coefficient);
    }
    return sum;
}

static hx_node_id call_discrete(hx_scope *scope, const hx_function *call, const hx_node_id *arguments) {
    const hx_tabulated *function = call->data;
    hx_graph *graph = scope->graph;
    hx_node_id index = hx_graph_constant(graph, 0);
    for (int axis = function->dimensions - 1; axis >= 0; axis--) {
        const hx_node_id last = hx_graph_constant(graph, function->sizes[axis] - 1);
        const hx_node_id nearest = cell_of(graph, hx_graph_shift(graph, arguments[axis], 0.5), last);
        index = hx_graph_add(graph, hx_graph_scale(graph, index, function->sizes[axis]), nearest);
    }
    return look_up(graph, index, function->start, stored_size(function) - 1);
}

/* `value` where low <= a <= high, and 0 elsewhere. */
static hx_node_id zero_outside(hx_graph *graph, hx_node_id value, hx_node_id a, double low, double high) {
    const hx_node_id zero = hx_graph_constant(graph, 0), above = hx_graph_shift(graph, a, -low);
    const hx_node_id below = hx_graph_shift(graph, hx_graph_scale(graph, a, -1), high);
    const hx_node_id inside = hx_graph_unary(graph, HX_OP_STEP, hx_graph_binary(graph, HX_OP_MIN, above, below));
    return hx_graph_select(graph, inside, value, zero);
}

static hx_node_id call_continuous(hx_scope *scope, const hx_function *call, const hx_node_id *arguments) {
    const hx_tabulated *function = call->data;
    hx_graph *graph = scope->graph;
    hx_node_id offsets[3], index = hx_graph_constant(graph, 0);
    for (int axis = function->dimensions - 1; axis >= 0; axis--) {
        const int32_t cells = function->sizes[axis] - 1;
        const hx_node_id share = hx_graph_scale(graph, hx_graph_shift(graph, arguments[axis], -function->lows[axis]),
                                                1 / (function->highs[axis] - function->lows[axis]));
        const hx_node_id position =
            hx_graph_scale(graph, function->periodic ? fraction_of(graph, share) : share, cells);
        const hx_node_id cell = cell_of(graph, position, hx_graph_constant(graph, cells - 1));
        offsets[axis] = hx_graph_subtract(graph, position, cell);
        index = hx_graph_add(graph, hx_graph_scale(graph, index, cells), cell);
    }
    const size_t width = (size_t)1 << 2 * function->dimensions;
    hx_node_id value = polynomial(graph, offsets, function->dimensions, hx_graph_scale(graph, index, (double)width),
                                  function->start, stored_size(function) - width);
    for (int axis = 0; !function->periodic && axis < function->dimensions; axis++)
        value = zero_outside(graph, value, arguments[axis], function->lows[axis], function->highs[axis]);
    return value;
}

hx_function hx_tabulated_function(const char *name, const hx_tabulated *function) {
    return (hx_function){name, function->dimensions, function->continuous ? call_continuous : call_discrete, function};
}

static hx_node_id call_cmap(hx_scope *scope, const hx_function *call, const hx_node_id *arguments) {
    enum { WIDTH = 16 };
    const hx_tables *tables = call->data;
    hx_graph *graph = scope->graph;
    const hx_node_id size = arguments[1], last = hx_graph_shift(graph, size, -1);
    hx_node_id offsets[2], index = hx_graph_constant(graph, 0);
    if (tables->count < WIDTH) /* a force without maps, and so without terms */
        return index;
    for (int axis = 1; axis >= 0; axis--) {
        const hx_node_id turns = fraction_of(graph, hx_graph_scale(graph, arguments[2 + axis], 0.5 * M_1_PI));
        const hx_node_id position = hx_graph_multiply(graph, turns, size), cell = cell_of(graph, position, last);
        offsets[axis] = hx_graph_subtract(graph, position, cell);
        index = hx_graph_add(graph, hx_graph_multiply(graph, index, size), cell);
    }
    index = hx_graph_add(graph, hx_graph_scale(graph, index, WIDTH), arguments[0]);
    return polynomial(graph, offsets, 2, index, 0, tables->count - WIDTH);
}

hx_function hx_cmap_function(const hx_tables *tables) {
    return (hx_function){"cmap", 4, call_cmap, tables};
}
