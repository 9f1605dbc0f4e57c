#include "engine/cpu/integrators/constraint_network.h"

enum { MOST_ROUNDS = 200, MOST_ITERATIONS = 1000 };

/* One constraint. Its vector is from atom j to atom i. */
typedef struct {
    int32_t i, j;
    double length2;
    real3 vector;
    double inverse_diagonal;
    double residual, direction, response;
} edge;

struct hx_networks {
    const int32_t *starts;
    edge *edges;
    const double *inverse_masses;
    real3 *trial; /* for each atom, what the present direction would do to it */
};

hx_networks *hx_networks_create(hx_build *build, const hx_system *system, const double *inverse_masses) {
    const hx_lists *lists = &system->constraints.networks;
    hx_networks *networks = HX_KEEP(build, 1, hx_networks);
    if (lists->count == 0)
        return networks;
    const int32_t count = lists->starts[lists->count];
    *networks = (hx_networks){lists->starts, HX_KEEP(build, count, edge), inverse_masses,
                              HX_KEEP(build, system->atom_count, real3)};
    for (int32_t k = 0; k < count; k++) {
        const hx_constraint *constraint = &system->constraints.all[lists->items[k]];
        networks->edges[k] = (edge){
            .i = constraint->atoms[0], .j = constraint->atoms[1], .length2 = constraint->length * constraint->length};
    }
    return networks;
}

typedef struct {
    const hx_networks *all;
    edge *first, *end;
} network;

static network open_network(hx_networks *networks, int32_t index, const real3 *positions) {
    const network net = {networks, networks->edges + networks->starts[index],
                         networks->edges + networks->starts[index + 1]};
    for (edge *e = net.first; e < net.end; e++) {
        e->vector = hx_sub(positions[e->i], positions[e->j]);
        e->inverse_diagonal =
            1 / (hx_norm2(e->vector) * (networks->inverse_masses[e->i] + networks->inverse_masses[e->j]));
    }
    return net;
}

/* Applies an impulse of `size` times each edge's direction. */
static void push(const network *net, double size, real3 *vectors) {
    for (const edge *e = net->first; e < net->end; e++) {
        const real3 impulse = hx_scale(e->vector, size * e->direction);
        vectors[e->i] = hx_add_scaled(vectors[e->i], impulse, net->all->inverse_masses[e->i]);
        vectors[e->j] = hx_add_scaled(vectors[e->j], impulse, -net->all->inverse_masses[e->j]);
    }
}

/* Sets each edge's response to the direction, and returns the curvature along it. */
static double respond(const network *net) {
    real3 *trial = net->all->trial;
    for (const edge *e = net->first; e < net->end; e++)
        trial[e->i] = trial[e->j] = hx_real3(0, 0, 0);
    push(net, 1, trial);
    double curvature = 0;
    for (edge *e = net->first; e < net->end; e++) {
        e->response = hx_dot(e->vector, hx_sub(trial[e->i], trial[e->j]));
        curvature += e->direction * e->response;
    }
    return curvature;
}

/* The largest residual, over its edge's squared length; NaN if any is. */
static double worst_residual(const network *net) {
    double worst = 0;
    for (const edge *e = net->first; e < net->end && !isnan(worst); e++)
        worst = hx_max(worst, fabs(e->residual) / e->length2);
    return worst;
}

/* Changes `vectors` so that each edge's difference in them, times its vector, grows by its residual. */
static void solve(const network *net, double goal, real3 *vectors) {
    double last_size = 0;
    for (int iteration = 0; iteration < MOST_ITERATIONS && worst_residual(net) > goal; iteration++) {
        double size = 0;
        for (const edge *e = net->first; e < net->end; e++)
            size += e->residual * e->residual * e->inverse_diagonal;
        for (edge *e = net->first; e < net->end; e++)
            e->direction = e->residual * e->inverse_diagonal + (iteration ? size / last_size * e->direction : 0);
        last_size = size;
        const double curvature = respond(net);
        /* Redundant constraints have directions in which nothing responds. */
        if (!(curvature > 1e-9 * size))
            return;
        push(net, size / curvature, vectors);
        for (edge *e = net->first; e < net->end; e++)
            e->residual -= size / curvature * e->response;
    }
}

bool hx_network_moves(hx_networks *networks, int32_t index, const real3 *positions, const real3 *moves,
                      double tolerance, real3 *corrections) {
    const network net = open_network(networks, index, positions);
    tolerance = hx_max(tolerance, 1e-13);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        for (edge *e = net.first; e < net.end; e++) {
            const real3 change = hx_add(hx_sub(moves[e->i], moves[e->j]), hx_sub(corrections[e->i], corrections[e->j]));
            e->residual = (e->length2 - hx_norm2(hx_add(e->vector, change))) / 2;
        }
        const double worst = worst_residual(&net);
        if (!isfinite(worst) || (round > 0 && worst <= tolerance))
            return isfinite(worst);
        /* The equations are linear only to about a tenth, so solving them better would be wasted. */
        solve(&net, hx_max(0.1 * worst, 1e-14), corrections);
    }
    return false;
}

void hx_network_velocities(hx_networks *networks, int32_t index, const real3 *positions, double tolerance,
                           real3 *velocities) {
    const network net = open_network(networks, index, positions);
    for (edge *e = net.first; e < net.end; e++)
        e->residual = hx_dot(e->vector, hx_sub(velocities[e->j], velocities[e->i]));
    solve(&net, hx_max(tolerance, 1e-12) * worst_residual(&net), velocities);
}
