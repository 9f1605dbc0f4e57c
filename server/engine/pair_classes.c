#include "engine/pair_classes.h"

/* The table of weights grows as the square of the number of classes. */
enum { MOST_CLASSES = 2048 };

/* Splits every class into its atoms inside the set and those outside. Classes that end up empty are dropped. */
static void refine(hx_build *build, hx_pair_classes *classes, int32_t atom_count, const int32_t *set, int32_t size) {
    int32_t renamed[2 * MOST_CLASSES] = {0};
    for (int32_t i = 0; i < size; i++)
        if (classes->of_atom[set[i]] != 0)
            classes->of_atom[set[i]] += MOST_CLASSES;
    classes->count = 1;
    for (int32_t atom = 0; atom < atom_count; atom++) {
        const int32_t old = classes->of_atom[atom];
        if (old != 0 && renamed[old] == 0)
            renamed[old] = classes->count++;
        classes->of_atom[atom] = renamed[old];
    }
    if (classes->count > MOST_CLASSES)
        hx_build_fail(build, HX_LIMIT_EXCEEDED,
                      "the interaction groups of a CustomNonbondedForce tell more than %d kinds of atom apart, which "
                      "is the limit",
                      MOST_CLASSES - 1);
}

static void weigh_group(hx_pair_classes *classes, const hx_interaction_group *group) {
    bool in_set[2][MOST_CLASSES] = {{false}};
    for (int side = 0; side < 2; side++)
        for (int32_t i = 0; i < group->sizes[side]; i++)
            in_set[side][classes->of_atom[group->sets[side][i]]] = true;
    for (int32_t a = 1; a < classes->count; a++)
        for (int32_t b = 1; b < classes->count && (in_set[0][a] || in_set[1][a]); b++)
            classes->weights[a * classes->count + b] +=
                (in_set[0][a] && in_set[1][b]) || (in_set[1][a] && in_set[0][b]);
}

/* No class holds both atoms that are in `apart` and atoms that are not. */
static hx_pair_classes classify(hx_build *build, int32_t atom_count, const hx_pair_force *force, const int32_t *apart,
                                int32_t apart_count) {
    hx_pair_classes classes = {.count = 2, .of_atom = HX_SCRATCH(build, atom_count, int32_t)};
    for (int32_t atom = 0; atom < atom_count; atom++)
        classes.of_atom[atom] = !force->inert[atom];
    for (int g = 0; g < force->group_count; g++)
        for (int side = 0; side < 2; side++)
            refine(build, &classes, atom_count, force->groups[g].sets[side], force->groups[g].sizes[side]);
    if (apart_count > 0)
        refine(build, &classes, atom_count, apart, apart_count);
    classes.weights = HX_SCRATCH(build, (size_t)classes.count * classes.count, int32_t);
    for (int g = 0; g < force->group_count; g++)
        weigh_group(&classes, &force->groups[g]);
    for (int32_t a = 1; force->group_count == 0 && a < classes.count; a++)
        for (int32_t b = 1; b < classes.count; b++)
            classes.weights[a * classes.count + b] = 1;
    return classes;
}

hx_pair_classes hx_classify_atoms(hx_build *build, int32_t atom_count, const hx_pair_force *force) {
    return classify(build, atom_count, force, NULL, 0);
}

hx_pair_classes hx_classify_by_table(hx_build *build, int32_t atom_count, const hx_pair_force *force, bool varying) {
    const hx_parameter_table *table = &force->table;
    const hx_pair_classes classes = classify(build, atom_count, force, table->varying_rows, table->varying_count);
    bool *varies = HX_SCRATCH(build, classes.count, bool);
    for (int32_t i = 0; i < table->varying_count; i++)
        varies[classes.of_atom[table->varying_rows[i]]] = true;
    for (int32_t a = 0; a < classes.count; a++)
        for (int32_t b = 0; b < classes.count; b++)
            if ((varies[a] || varies[b]) != varying)
                classes.weights[a * classes.count + b] = 0;
    return classes;
}
