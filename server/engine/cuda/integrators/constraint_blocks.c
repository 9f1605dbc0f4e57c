#include "engine/cuda/integrators/constraint_blocks.h"

#include "core/records.h"
#include "engine/cuda/codegen/tables.h"

/* A thread's atoms and constraints stay in its registers and stack, which bounds a network. Three constraints for each
 * atom make it rigid, so any more are redundant. */
enum { MOST_DEPTH = 64, MOST_EDGE_DEPTH = 3 * MOST_DEPTH };

/* For each atom of the networks, the edges that end there. */
static void list_edges_of_atoms(hx_build *build, hx_layout *layout) {
    layout->atom_edge_starts_at = hx_layout_add_integers(build, layout, (size_t)layout->network_atom_count + 2, 0);
    layout->atom_edges_at = hx_layout_add_integers(build, layout, 2 * (size_t)layout->edge_count, 0);
    const int32_t *edges = layout->integers + layout->edges_at;
    int32_t *starts = layout->integers + layout->atom_edge_starts_at;
    for (int32_t end = 0; end < 2 * layout->edge_count; end++)
        starts[edges[end / 2 * 3 + end % 2] + 2]++;
    for (int32_t member = 0; member < layout->network_atom_count; member++) {
        layout->most_edges_of_an_atom = hx_most(layout->most_edges_of_an_atom, starts[member + 2]);
        starts[member + 2] += starts[member + 1];
    }
    for (int32_t end = 0; end < 2 * layout->edge_count; end++)
        layout->integers[layout->atom_edges_at + starts[edges[end / 2 * 3 + end % 2] + 1]++] = end;
}

static void add_network(hx_layout *layout, int32_t network, int32_t *members, bool *grouped) {
    const hx_constraints *constraints = &layout->system->constraints;
    const int32_t first = constraints->networks.starts[network], end = constraints->networks.starts[network + 1];
    int32_t lowest = layout->system->atom_count;
    for (int32_t e = first; e < end; e++) {
        const hx_constraint *constraint = &constraints->all[constraints->networks.items[e]];
        layout->reals[layout->edge_lengths_at + e] = constraint->length;
        for (int side = 0; side < 2; side++) {
            const int32_t atom = constraint->atoms[side];
            if (!grouped[atom]) {
                members[atom] = layout->network_atom_count++;
                layout->integers[layout->network_atoms_at + members[atom]] = atom;
            }
            grouped[atom] = true;
            layout->integers[layout->edges_at + 3 * (size_t)e + side] = members[atom];
            lowest = hx_least(lowest, atom);
        }
    }
    for (int32_t e = first; e < end; e++)
        layout->integers[layout->edges_at + 3 * (size_t)e + 2] = lowest;
}

/* Every block is compiled for the largest network, so smaller ones share a block until they are as large. Takes, and
 * leaves, pairs of a first atom and a first edge: each network's, and then each constraint block's. */
static void merge_small_networks(hx_layout *layout, int32_t network_count) {
    int32_t *const starts = layout->integers + layout->constraint_block_starts_at, *const end =
                                                                                       starts +
                                                                                       2 * (size_t)network_count;
    for (const int32_t *network = starts; network < end; network += 2) {
        layout->constraint_block_depth =
            hx_most(layout->constraint_block_depth, hx_divide_up(network[2] - network[0], HX_REPLICA_THREADS));
        layout->edge_depth = hx_most(layout->edge_depth, hx_divide_up(network[3] - network[1], HX_REPLICA_THREADS));
    }
    int32_t *constraint_block = starts;
    layout->constraint_block_count = 1;
    for (const int32_t *network = starts; network < end; network += 2) {
        const int32_t end_member = network[2], end_edge = network[3];
        if (end_member - constraint_block[0] > layout->constraint_block_depth * HX_REPLICA_THREADS ||
            end_edge - constraint_block[1] > layout->edge_depth * HX_REPLICA_THREADS) {
            constraint_block += 2;
            layout->constraint_block_count++;
        }
        constraint_block[2] = end_member;
        constraint_block[3] = end_edge;
    }
}

void hx_layout_constraint_blocks(hx_build *build, hx_layout *layout, bool *grouped) {
    const hx_lists *networks = &layout->system->constraints.networks;
    layout->constraint_block_depth = layout->edge_depth = 1;
    if (networks->count == 0)
        return;
    layout->edge_count = networks->starts[networks->count];
    layout->edge_lengths_at = hx_layout_add_reals(build, layout, layout->edge_count);
    layout->edges_at = hx_layout_add_integers(build, layout, 3 * (size_t)layout->edge_count, 0);
    layout->network_atoms_at = hx_layout_add_integers(build, layout, (size_t)layout->edge_count + networks->count, 0);
    layout->constraint_block_starts_at = hx_layout_add_integers(build, layout, 2 * (size_t)networks->count + 2, 0);
    int32_t *members = HX_SCRATCH(build, layout->system->atom_count, int32_t);
    for (int32_t network = 0; network < networks->count; network++) {
        add_network(layout, network, members, grouped);
        int32_t *next = layout->integers + layout->constraint_block_starts_at + 2 * ((size_t)network + 1);
        next[0] = layout->network_atom_count;
        next[1] = networks->starts[network + 1];
    }
    merge_small_networks(layout, networks->count);
    if (layout->constraint_block_depth > MOST_DEPTH || layout->edge_depth > MOST_EDGE_DEPTH)
        hx_build_fail(build, HX_LIMIT_EXCEEDED,
                      "one network of constraints has more than %d atoms or %d constraints, which is the cuda "
                      "engine's limit",
                      MOST_DEPTH * HX_REPLICA_THREADS, MOST_EDGE_DEPTH * HX_REPLICA_THREADS);
    list_edges_of_atoms(build, layout);
}
