/* Reads constraints. */
#include "model/constraints.h"
#include "base/lists.h"
#include "model/openmm/reader.h"

void hx_read_constraints(hx_reader *reader, const hx_element *list) {
    hx_constraints *constraints = &reader->system->constraints;
    const double *masses = reader->system->masses;
    hx_lists partners;
    const hx_atom_pair *pair = hx_reader_atom_pairs(reader, list, &partners);
    constraints->all = HX_KEEP(reader->build, list->child_count, hx_constraint);
    for (const hx_element *item = list->children; item; item = item->next, pair++) {
        const int32_t a = pair->atoms[0], b = pair->atoms[1];
        if ((masses[a] == 0) != (masses[b] == 0))
            hx_xml_fail(reader->build, item, HX_BAD_INPUT,
                        "atom %d has no mass, so it cannot be constrained to atom %d, which has",
                        masses[a] == 0 ? a : b, masses[a] == 0 ? b : a);
        hx_sets_join(reader->molecules, a, b);
        if (masses[a] != 0)
            constraints->all[constraints->count++] = (hx_constraint){{a, b}, hx_xml_positive(reader->build, item, "d")};
    }
    hx_sort_constraints(reader->build, reader->system);
}
