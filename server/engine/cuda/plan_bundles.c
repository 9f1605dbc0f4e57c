/* Packs constraint networks into bundles (kernels/bundle.cuh). */
#include "engine/cuda/plan.h"

#include "layout.h"

/* A thread's atoms and constraints stay in its registers and stack, which bounds a network. Three constraints for each
 * atom make it rigid, so any more are redundant. */
enum { MOST_DEPTH = 64, MOST_EDGE_DEPTH = 3 * MOST_DEPTH };

/* For each place, the edges that end there. */
static void list_edges_of_atoms(hx_build *build, hx_plan *plan) {
    plan->atom_edge_starts_at = hx_plan_add_integers(build, plan, (size_t)plan->bundled_atom_count + 2, 0);
    plan->atom_edges_at = hx_plan_add_integers(build, plan, 2 * (size_t)plan->edge_count, 0);
    const int32_t *edges = plan->integers + plan->edges_at;
    int32_t *starts = plan->integers + plan->atom_edge_starts_at;
    for (int32_t end = 0; end < 2 * plan->edge_count; end++)
        starts[edges[end / 2 * 3 + end % 2] + 2]++;
    for (int32_t place = 0; place < plan->bundled_atom_count; place++) {
        plan->most_edges_of_an_atom = hx_most(plan->most_edges_of_an_atom, starts[place + 2]);
        starts[place + 2] += starts[place + 1];
    }
    for (int32_t end = 0; end < 2 * plan->edge_count; end++)
        plan->integers[plan->atom_edges_at + starts[edges[end / 2 * 3 + end % 2] + 1]++] = end;
}

static void add_network(hx_plan *plan, int32_t network, int32_t *places, bool *grouped) {
    const hx_constraints *constraints = &plan->system->constraints;
    const int32_t first = constraints->networks.starts[network], end = constraints->networks.starts[network + 1];
    int32_t lowest = plan->system->atom_count;
    for (int32_t e = first; e < end; e++) {
        const hx_constraint *constraint = &constraints->all[constraints->networks.items[e]];
        plan->reals[plan->edge_lengths_at + e] = constraint->length;
        for (int side = 0; side < 2; side++) {
            const int32_t atom = constraint->atoms[side];
            if (!grouped[atom]) {
                places[atom] = plan->bundled_atom_count++;
                plan->integers[plan->bundled_atoms_at + places[atom]] = atom;
            }
            grouped[atom] = true;
            plan->integers[plan->edges_at + 3 * (size_t)e + side] = places[atom];
            lowest = hx_least(lowest, atom);
        }
    }
    for (int32_t e = first; e < end; e++)
        plan->integers[plan->edges_at + 3 * (size_t)e + 2] = lowest;
}

/* Every block is compiled for the largest network, so smaller ones share a block until they are as large. Takes, and
 * leaves, pairs of a first place and a first edge: each network's, and then each bundle's. */
static void merge_small_networks(hx_plan *plan, int32_t network_count) {
    int32_t *const starts = plan->integers + plan->bundle_starts_at, *const end = starts + 2 * (size_t)network_count;
    for (const int32_t *network = starts; network < end; network += 2) {
        plan->bundle_depth = hx_most(plan->bundle_depth, hx_divide_up(network[2] - network[0], HX_REPLICA_THREADS));
        plan->edge_depth = hx_most(plan->edge_depth, hx_divide_up(network[3] - network[1], HX_REPLICA_THREADS));
    }
    int32_t *bundle = starts;
    plan->bundle_count = 1;
    for (const int32_t *network = starts; network < end; network += 2) {
        const int32_t end_place = network[2], end_edge = network[3];
        if (end_place - bundle[0] > plan->bundle_depth * HX_REPLICA_THREADS ||
            end_edge - bundle[1] > plan->edge_depth * HX_REPLICA_THREADS) {
            bundle += 2;
            plan->bundle_count++;
        }
        bundle[2] = end_place;
        bundle[3] = end_edge;
    }
}

void hx_plan_bundles(hx_build *build, hx_plan *plan, bool *grouped) {
    const hx_lists *networks = &plan->system->constraints.networks;
    plan->bundle_depth = plan->edge_depth = 1;
    if (networks->count == 0)
        return;
    plan->edge_count = networks->starts[networks->count];
    plan->edge_lengths_at = hx_plan_add_reals(build, plan, plan->edge_count);
    plan->edges_at = hx_plan_add_integers(build, plan, 3 * (size_t)plan->edge_count, 0);
    plan->bundled_atoms_at = hx_plan_add_integers(build, plan, (size_t)plan->edge_count + networks->count, 0);
    plan->bundle_starts_at = hx_plan_add_integers(build, plan, 2 * (size_t)networks->count + 2, 0);
    int32_t *places = HX_SCRATCH(build, plan->system->atom_count, int32_t);
    for (int32_t network = 0; network < networks->count; network++) {
        add_network(plan, network, places, grouped);
        int32_t *next = plan->integers + plan->bundle_starts_at + 2 * ((size_t)network + 1);
        next[0] = plan->bundled_atom_count;
        next[1] = networks->starts[network + 1];
    }
    merge_small_networks(plan, networks->count);
    if (plan->bundle_depth > MOST_DEPTH || plan->edge_depth > MOST_EDGE_DEPTH)
        hx_build_fail(build, HX_LIMIT_EXCEEDED,
                      "one network of constraints has more than %d atoms or %d constraints, which is the cuda "
                      "engine's limit",
                      MOST_DEPTH * HX_REPLICA_THREADS, MOST_EDGE_DEPTH * HX_REPLICA_THREADS);
    list_edges_of_atoms(build, plan);
}
