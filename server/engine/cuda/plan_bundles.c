/* Packs constraint networks into bundles (kernels/bundle.cuh). */
#include "engine/cuda/plan.h"

#include "layout.h"

/* A thread's atoms stay in its registers and stack, which bounds a network. */
enum { MOST_DEPTH = 64 };

/* For each place, the edges that end there. */
static void list_edges_of_atoms(hx_build *build, hx_plan *plan) {
    plan->atom_edge_starts_at = hx_plan_add_integers(build, plan, (size_t)plan->bundled_atom_count + 2, 0);
    plan->atom_edges_at = hx_plan_add_integers(build, plan, 2 * (size_t)plan->edge_count, 0);
    const int32_t *edges = plan->integers + plan->edges_at;
    int32_t *starts = plan->integers + plan->atom_edge_starts_at;
    for (int32_t end = 0; end < 2 * plan->edge_count; end++)
        starts[edges[end / 2 * 3 + end % 2] + 2]++;
    for (int32_t place = 0; place < plan->bundled_atom_count; place++)
        starts[place + 2] += starts[place + 1];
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

void hx_plan_bundles(hx_build *build, hx_plan *plan, bool *grouped) {
    const hx_lists *networks = &plan->system->constraints.networks;
    plan->bundle_depth = 1;
    if (networks->count == 0)
        return;
    plan->edge_count = networks->starts[networks->count];
    plan->edge_lengths_at = hx_plan_add_reals(build, plan, plan->edge_count);
    plan->edges_at = hx_plan_add_integers(build, plan, 3 * (size_t)plan->edge_count, 0);
    plan->bundled_atoms_at = hx_plan_add_integers(build, plan, (size_t)plan->edge_count + networks->count, 0);
    plan->bundle_starts_at = hx_plan_add_integers(build, plan, 2 * (size_t)networks->count + 2, 0);
    int32_t *places = HX_SCRATCH(build, plan->system->atom_count, int32_t);
    /* Pairs of a first place and a first edge. A network joins the last bundle if each thread still has one atom. */
    int32_t *last = plan->integers + plan->bundle_starts_at;
    plan->bundle_count = 1;
    for (int32_t network = 0; network < networks->count; network++) {
        add_network(plan, network, places, grouped);
        if (network > 0 && plan->bundled_atom_count - last[0] > HX_REPLICA_THREADS) {
            last += 2;
            plan->bundle_count++;
        }
        last[2] = plan->bundled_atom_count;
        last[3] = networks->starts[network + 1];
        plan->bundle_depth = hx_most(plan->bundle_depth, hx_divide_up(last[2] - last[0], HX_REPLICA_THREADS));
    }
    if (plan->bundle_depth > MOST_DEPTH)
        hx_build_fail(build, HX_LIMIT_EXCEEDED,
                      "constraints join more than %d atoms in one network, which is the cuda engine's limit",
                      MOST_DEPTH * HX_REPLICA_THREADS);
    list_edges_of_atoms(build, plan);
}
