#include "model/whole.h"

#include "model/links.h"

#include <math.h>
#include <string.h>

/* A link may really be long, as a restraint is, so its atoms count as neighbours only if their nearest images are
 * within a bond's reach, in nm, or within a share of the link's own length. Bonds also reach a share of the box, for
 * models with large beads. */
static const double bond_reach = 0.5, rest_length_slack = 0.25, most_box_share = 0.25, least_box_share = 0.2;

/* Atoms farther apart than this many boxes were not wrapped: they have blown up. */
enum { MOST_IMAGES = 1000 };

typedef struct {
    const hx_system *system;
    const hx_box *box;
    char *positions;
    bool is_single;
    double narrowest;
} frame;

/* A whole number of each box vector. */
typedef struct {
    int64_t counts[3];
} image;

static bool is_home(image where) {
    return !(where.counts[0] | where.counts[1] | where.counts[2]);
}

static image add_images(image a, int64_t sign, image b) {
    for (int row = 0; row < 3; row++)
        a.counts[row] += sign * b.counts[row];
    return a;
}

static inline void load(const frame *in, int32_t atom, double position[3]) {
    float single[3];
    if (!in->is_single) {
        memcpy(position, in->positions + (size_t)atom * sizeof(double[3]), sizeof(double[3]));
        return;
    }
    memcpy(single, in->positions + (size_t)atom * sizeof single, sizeof single);
    for (int axis = 0; axis < 3; axis++)
        position[axis] = single[axis];
}

static void move(const frame *in, int32_t atom, image by) {
    double position[3];
    load(in, atom, position);
    for (int row = 0; row < 3; row++)
        for (int axis = 0; axis <= row; axis++)
            position[axis] += (double)by.counts[row] * in->box->vectors[row][axis];
    const float single[3] = {(float)position[0], (float)position[1], (float)position[2]};
    const size_t size = in->is_single ? sizeof single : sizeof position;
    memcpy(in->positions + (size_t)atom * size, in->is_single ? (const void *)single : position, size);
}

/* ---- One link ---- */

static inline void displacement(const frame *in, const hx_link *link, double d[3]) {
    double from[3];
    load(in, link->atoms[0], from);
    load(in, link->atoms[1], d);
    for (int axis = 0; axis < 3; axis++)
        d[axis] -= from[axis];
}

typedef struct {
    image shift;            /* that brings its second atom nearest to its first */
    double length, nearest; /* before and after; NaN if they are absurdly far apart */
} span;

static span measure(const frame *in, const hx_link *link) {
    double d[3];
    displacement(in, link, d);
    span found = {.length = sqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2])};
    for (int row = 2; row >= 0; row--) {
        const double count = -round(d[row] / in->box->vectors[row][row]);
        if (!(fabs(count) <= MOST_IMAGES))
            return (span){.length = NAN, .nearest = NAN};
        found.shift.counts[row] = (int64_t)count;
        for (int axis = 0; axis <= row; axis++)
            d[axis] += count * in->box->vectors[row][axis];
    }
    found.nearest = sqrt(d[0] * d[0] + d[1] * d[1] + d[2] * d[2]);
    return found;
}

static bool are_neighbours(const frame *in, const hx_link *link, const span *between) {
    const double rest = link->rest_length, misfit = fabs(between->nearest - rest);
    double reach = fmin(bond_reach, most_box_share * in->narrowest);
    if (rest > 0 || link->force >= 0)
        reach = fmax(reach, least_box_share * in->narrowest);
    if (rest > 0 && !is_home(between->shift) && misfit >= fabs(between->length - rest))
        return false;
    return between->nearest < reach || misfit < rest_length_slack * rest;
}

/* A quick test, which is all that a frame that is already whole needs. */
static bool has_cut_link(const frame *in) {
    const hx_links *links = in->system->links;
    const double half = 0.5 * in->narrowest;
    for (const hx_link *link = links->items; link < links->items + links->starts[HX_LINK_RANKS]; link++) {
        double d[3];
        displacement(in, link, d);
        if (d[0] * d[0] + d[1] * d[1] + d[2] * d[2] < half * half)
            continue;
        const span between = measure(in, link);
        if (!is_home(between.shift) && are_neighbours(in, link, &between))
            return true;
    }
    return false;
}

/* A custom bond has no rest length, but its energy says which of two lengths it is meant to have. */
static bool prefers_to_be_long(hx_build *build, const hx_system *system, const double *globals, const hx_link *link,
                               const span *between) {
    if (link->force < 0 || is_home(between->shift))
        return false;
    const hx_term_force *terms = &system->forces[link->force].terms;
    const hx_arena *mark = build->scratch;
    double *scratch = HX_SCRATCH(build, hx_formula_scratch_size(terms->formula), double), derivative;
    hx_formula_inputs inputs = {&between->length, terms->parameters + (size_t)link->term * terms->parameter_count,
                                globals};
    const double when_long = hx_formula_evaluate(terms->formula, &inputs, &derivative, scratch);
    inputs.measures = &between->nearest;
    const double when_short = hx_formula_evaluate(terms->formula, &inputs, &derivative, scratch);
    hx_scratch_release(build, mark);
    return when_long < when_short;
}

/* ---- Pieces: a forest of atoms, each with the shift that it needs beyond its parent's ---- */

typedef struct {
    int32_t parent;
    image shift;
    /* These hold only for a tree's root. */
    int32_t size;
    bool is_endless; /* its links lead to its own image */
    image commonest; /* of its atoms' shifts, by Boyer and Moore's vote */
    int32_t lead;
} member;

/* Trees are joined by size, so they are shallow. */
static member *find_root(member *members, int32_t atom, image *shift) {
    *shift = (image){0};
    for (; members[atom].parent != atom; atom = members[atom].parent)
        *shift = add_images(*shift, 1, members[atom].shift);
    return &members[atom];
}

/* False if the link contradicts others. */
static bool join(member *members, const hx_link *link, image shift) {
    image of_first, of_second;
    member *first = find_root(members, link->atoms[0], &of_first);
    member *second = find_root(members, link->atoms[1], &of_second);
    const image missing = add_images(add_images(of_first, 1, shift), -1, of_second);
    if (first == second) {
        first->is_endless |= !is_home(missing);
        return is_home(missing);
    }
    member *root = first->size >= second->size ? first : second, *child = root == first ? second : first;
    child->parent = root->parent;
    child->shift = add_images((image){0}, child == second ? 1 : -1, missing);
    root->size += child->size;
    root->is_endless |= child->is_endless;
    return true;
}

/* Afterwards no atom needs a shift, and each piece moves as one. */
static void move_pieces(const frame *in, member *members) {
    const int32_t count = in->system->atom_count;
    image shift;
    for (int32_t atom = 0; atom < count; atom++) {
        member *root = find_root(members, atom, &shift);
        if (root->lead == 0)
            root->commonest = shift;
        root->lead += is_home(add_images(shift, -1, root->commonest)) ? 1 : -1;
    }
    for (int32_t atom = 0; atom < count; atom++) {
        const member *root = find_root(members, atom, &shift);
        shift = add_images(shift, -1, root->commonest);
        if (!root->is_endless && !is_home(shift))
            move(in, atom, shift);
    }
    for (int32_t atom = 0; atom < count; atom++)
        members[atom] = (member){.parent = members[atom].parent, .size = members[atom].size};
}

static void join_all(hx_build *build, void *argument) {
    const frame *in = argument;
    const hx_system *system = in->system;
    const hx_links *links = system->links;
    member *members = HX_SCRATCH(build, system->atom_count, member);
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        members[atom] = (member){.parent = atom, .size = 1};
    double *globals = HX_SCRATCH(build, system->global_count, double);
    for (int i = 0; i < system->global_count; i++)
        globals[i] = system->globals[i].default_value;
    for (int rank = 0; rank < HX_LINK_RANKS; rank++) {
        for (const hx_link *link = links->items + links->starts[rank]; link < links->items + links->starts[rank + 1];
             link++) {
            const span between = measure(in, link);
            if (!are_neighbours(in, link, &between) || prefers_to_be_long(build, system, globals, link, &between))
                continue;
            if (!join(members, link, between.shift) && link->rest_length > 0)
                hx_build_fail(build, HX_BAD_INPUT,
                              "the molecule of atom %d is bonded to its own image across the box, so it cannot be made "
                              "whole: its bonded forces and exceptions must use periodic boundary conditions, and the "
                              "bonds that lead across must not be constraints",
                              link->atoms[0]);
        }
        move_pieces(in, members);
    }
}

hx_status hx_make_whole(const hx_system *system, const hx_box *box, void *positions, bool is_single, hx_error *error) {
    frame in = {system, box, positions, is_single,
                fmin(box->vectors[0][0], fmin(box->vectors[1][1], box->vectors[2][2]))};
    return system->links && has_cut_link(&in) ? hx_build_run(join_all, &in, NULL, error) : HX_OK;
}
