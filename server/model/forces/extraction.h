/* What each kind of force uses to cut itself down to a subsystem's atoms (subsystem.h). */
#ifndef HX_MODEL_FORCES_EXTRACTION_H
#define HX_MODEL_FORCES_EXTRACTION_H

#include "model/forces/force_kinds.h"

/* Which of a list's items are kept. */
typedef struct {
    int32_t count;
    int32_t *kept;    /* ascending; in the part's memory */
    int32_t *numbers; /* each item's among them, or -1 */
} hx_selection;

/* For each of the part's tables: the rows of the whole System's that it has. */
struct hx_table_origin {
    const hx_parameter_table *whole;
    const int32_t *rows;
};

typedef struct hx_extraction {
    hx_build *build;
    const hx_system *whole;
    hx_selection atoms;
    hx_system *part;
    struct hx_table_origin (*origins)[HX_MAX_FORCE_TABLES]; /* by force */
} hx_extraction;

/* Keeps the rows, `arity` atoms in each `stride`, that have only the part's atoms. */
hx_selection hx_select_rows(const hx_extraction *from, const void *rows, int32_t count, int arity, size_t stride);

/* A kept copy of the chosen rows. */
void *hx_extract_rows(const hx_extraction *from, const hx_selection *chosen, const void *rows, size_t stride);

/* From the whole System's indices to the part's. */
void hx_renumber_atoms(const hx_extraction *from, int32_t *atoms, size_t count);

/* Those of the atoms that the part has, renumbered and kept. Updates `count`. */
int32_t *hx_extract_atom_set(const hx_extraction *from, const int32_t *atoms, int32_t *count);

hx_lists hx_extract_exclusions(const hx_extraction *from, const hx_lists *whole);

#endif
