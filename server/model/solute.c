#include "model/solute.h"

#include <stdlib.h>

/* Molecules of one size count as copies. Water and ions are never a solute. Nor are three copies of a smaller molecule,
 * which are lipids or a cosolvent, while those of a larger one are the chains of a complex. */
enum { LEAST_ATOMS = 4, MOST_SMALL_COPIES = 2, LEAST_CHAIN_ATOMS = 500, LEAST_PART_OF_LARGEST = 4 };

static const hx_lists *exclusions_of(const hx_system *system) {
    if (system->nonbonded_index >= 0)
        return &system->forces[system->nonbonded_index].nonbonded.exclusions;
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++)
        if (force->kind == HX_FORCE_PAIRS)
            return &force->pairs.exclusions;
    return NULL;
}

bool hx_atoms_are_excluded(const hx_system *system, int32_t first, int32_t second) {
    const hx_lists *exclusions = exclusions_of(system);
    const int32_t start = exclusions->starts[first], count = exclusions->starts[first + 1] - start;
    return count > 0 && bsearch(&second, exclusions->items + start, count, sizeof second, hx_compare_indices);
}

/* Each atom's is the lowest atom of its molecule. */
static int32_t *label_molecules(hx_build *build, const hx_lists *exclusions) {
    int32_t *labels = hx_sets_create(build, exclusions->count);
    for (int32_t atom = 0; atom < exclusions->count; atom++)
        for (int32_t i = exclusions->starts[atom]; i < exclusions->starts[atom + 1]; i++)
            hx_sets_join(labels, atom, exclusions->items[i]);
    for (int32_t atom = 0; atom < exclusions->count; atom++)
        labels[atom] = hx_sets_find(labels, atom);
    return labels;
}

static bool may_be_solute(int32_t size, const int32_t *copies) {
    const int32_t most_copies = size >= LEAST_CHAIN_ATOMS ? HX_MOST_SOLUTE_MOLECULES : MOST_SMALL_COPIES;
    return size >= LEAST_ATOMS && copies[size] > 0 && copies[size] <= most_copies;
}

hx_lists hx_find_solute(hx_build *build, const hx_system *system) {
    const int32_t count = system->atom_count;
    const hx_lists *exclusions = exclusions_of(system);
    if (system->periodic_cutoff == 0 || !exclusions)
        return (hx_lists){0};
    int32_t *labels = label_molecules(build, exclusions);
    int32_t *sizes = HX_SCRATCH(build, count, int32_t), *copies = HX_SCRATCH(build, (size_t)count + 1, int32_t);
    for (int32_t atom = 0; atom < count; atom++)
        sizes[labels[atom]]++;
    for (int32_t label = 0; label < count; label++)
        copies[sizes[label]] += sizes[label] > 0;
    int32_t largest = count;
    while (largest > 0 && !may_be_solute(largest, copies))
        largest--;
    int32_t molecules = 0, atoms = 0;
    for (int32_t atom = 0; atom < count; atom++) {
        const int32_t size = sizes[labels[atom]];
        const bool is_solute = may_be_solute(size, copies) && size >= largest / LEAST_PART_OF_LARGEST;
        molecules += is_solute && labels[atom] == atom;
        atoms += is_solute;
        if (!is_solute)
            labels[atom] = -1;
    }
    const bool is_packed = copies[largest] > 1 && atoms > count / 2;
    if (molecules == 0 || molecules > HX_MOST_SOLUTE_MOLECULES || is_packed)
        return (hx_lists){0};
    return hx_lists_by_label(build, labels, count, count);
}
