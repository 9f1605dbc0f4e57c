/* Each molecule has a binary tree of bounding boxes over its atoms, in their order. The distance between a molecule and
 * a shifted one comes from descending both trees, the nearer pair of nodes first, and skipping those that are too far.
 */
#include "model/image_gap.h"

#include "model/solute.h"

#include <math.h>
#include <stdlib.h>

enum {
    LEAF_ATOMS = 8,
    STACK_DEPTH = 128,   /* two trees of under 32 levels, and one node left waiting on each */
    OWN_IMAGE_REACH = 2, /* box vectors: a long molecule may come nearest to an image beyond the next */
    NEIGHBOURING_IMAGES = 27,
    VISITS_PER_ATOM = 100,
    LEAST_VISITS = 200000,
};

typedef struct {
    double low[3], high[3];
} bounds;

typedef struct {
    const int32_t *atoms;
    int32_t atom_count;
    int32_t first_leaf; /* a power of two. Node 1 is the root, and node n has the children 2n and 2n + 1 */
    bounds *nodes;
} tree;

/* Between the first molecule and an image of the second. */
typedef struct {
    hx_image_gap gap;
    int32_t molecules[2];
    int64_t image[3];
} approach;

struct hx_gap_finder {
    const hx_system *system;
    int32_t count;
    tree *trees;
    approach *approaches;
    int64_t most_visits;
    /* Of the frame in hand. */
    const double *positions;
    const hx_box *box;
    int64_t visits_left;
};

hx_gap_finder *hx_gap_finder_create(hx_build *build, const hx_system *system) {
    const hx_lists solute = hx_find_solute(build, system);
    if (solute.count == 0)
        return NULL;
    hx_gap_finder *finder = HX_KEEP(build, 1, hx_gap_finder);
    *finder = (hx_gap_finder){
        .system = system,
        .count = solute.count,
        .trees = HX_KEEP(build, solute.count, tree),
        .approaches = HX_KEEP(build, NEIGHBOURING_IMAGES * solute.count * (solute.count - 1) / 2 + 1, approach),
        .most_visits = LEAST_VISITS + (int64_t)VISITS_PER_ATOM * solute.starts[solute.count],
    };
    for (int32_t i = 0; i < solute.count; i++) {
        tree *molecule = &finder->trees[i];
        *molecule = (tree){solute.items + solute.starts[i], solute.starts[i + 1] - solute.starts[i], 1, NULL};
        while (molecule->first_leaf * LEAF_ATOMS < molecule->atom_count)
            molecule->first_leaf *= 2;
        molecule->nodes = HX_KEEP(build, 2 * (size_t)molecule->first_leaf, bounds);
    }
    return finder;
}

/* ---- Two molecules ---- */

typedef struct {
    const int32_t *first, *end;
} atom_range;

static atom_range atoms_of_leaf(const tree *molecule, int32_t leaf) {
    const int32_t count = molecule->atom_count, start = (leaf - molecule->first_leaf) * LEAF_ATOMS;
    const int32_t end = start + LEAF_ATOMS;
    return (atom_range){molecule->atoms + (start < count ? start : count),
                        molecule->atoms + (end < count ? end : count)};
}

static void enclose(bounds *box, const double low[3], const double high[3]) {
    for (int axis = 0; axis < 3; axis++) {
        box->low[axis] = low[axis] < box->low[axis] ? low[axis] : box->low[axis];
        box->high[axis] = high[axis] > box->high[axis] ? high[axis] : box->high[axis];
    }
}

/* A node without atoms is infinitely far from any other. */
static void fit_tree(tree *molecule, const double *positions) {
    for (int32_t node = 2 * molecule->first_leaf - 1; node > 0; node--) {
        bounds *box = &molecule->nodes[node];
        *box = (bounds){{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
        if (node >= molecule->first_leaf) {
            const atom_range range = atoms_of_leaf(molecule, node);
            for (const int32_t *atom = range.first; atom < range.end; atom++)
                enclose(box, positions + 3 * (size_t)*atom, positions + 3 * (size_t)*atom);
        } else {
            for (int32_t child = 2 * node; child < 2 * node + 2; child++)
                enclose(box, molecule->nodes[child].low, molecule->nodes[child].high);
        }
    }
}

typedef struct {
    int32_t nodes[2];
    double squared_distance; /* between their boxes */
} node_pair;

static node_pair pair_of(const tree *const trees[2], const int32_t nodes[2], const double shift[3]) {
    const bounds *first = &trees[0]->nodes[nodes[0]], *second = &trees[1]->nodes[nodes[1]];
    node_pair pair = {{nodes[0], nodes[1]}, 0};
    for (int axis = 0; axis < 3; axis++) {
        const double above = second->low[axis] + shift[axis] - first->high[axis];
        const double below = first->low[axis] - second->high[axis] - shift[axis];
        const double apart = above > below ? above : below;
        pair.squared_distance += apart > 0 ? apart * apart : 0;
    }
    return pair;
}

static void compare_leaves(const double *positions, atom_range first, atom_range second, const double shift[3],
                           hx_image_gap *least) {
    for (const int32_t *a = first.first; a < first.end; a++) {
        for (const int32_t *b = second.first; b < second.end; b++) {
            double squared = 0;
            for (int axis = 0; axis < 3; axis++) {
                const double d = positions[3 * (size_t)*b + axis] + shift[axis] - positions[3 * (size_t)*a + axis];
                squared += d * d;
            }
            if (squared < least->distance * least->distance)
                *least = (hx_image_gap){sqrt(squared), {*a, *b}};
        }
    }
}

/* Lowers between->gap to the distance of its two molecules, if that is less. */
static void measure(hx_gap_finder *finder, approach *between) {
    const tree *const trees[2] = {&finder->trees[between->molecules[0]], &finder->trees[between->molecules[1]]};
    double shift[3] = {0};
    for (int row = 0; row < 3; row++)
        for (int axis = 0; axis < 3; axis++)
            shift[axis] += (double)between->image[row] * finder->box->vectors[row][axis];
    node_pair stack[STACK_DEPTH];
    stack[0] = pair_of(trees, (int32_t[]){1, 1}, shift);
    for (int depth = 1; depth > 0 && finder->visits_left-- > 0;) {
        node_pair pair = stack[--depth];
        if (pair.squared_distance >= between->gap.distance * between->gap.distance)
            continue;
        const int32_t leaves[2] = {trees[0]->first_leaf / pair.nodes[0], trees[1]->first_leaf / pair.nodes[1]};
        const bool is_leaf[2] = {pair.nodes[0] >= trees[0]->first_leaf, pair.nodes[1] >= trees[1]->first_leaf};
        if (is_leaf[0] && is_leaf[1]) {
            compare_leaves(finder->positions, atoms_of_leaf(trees[0], pair.nodes[0]),
                           atoms_of_leaf(trees[1], pair.nodes[1]), shift, &between->gap);
            continue;
        }
        const int split = is_leaf[0] || (!is_leaf[1] && leaves[1] > leaves[0]);
        pair.nodes[split] *= 2;
        const node_pair left = pair_of(trees, pair.nodes, shift);
        pair.nodes[split]++;
        const node_pair right = pair_of(trees, pair.nodes, shift);
        const bool left_is_nearer = left.squared_distance < right.squared_distance;
        stack[depth++] = left_is_nearer ? right : left;
        stack[depth++] = left_is_nearer ? left : right;
    }
}

/* The image at `index` of those within `reach` box vectors of `centre`. */
static void image_around(const int64_t centre[3], int reach, int index, int64_t image[3]) {
    for (int row = 0; row < 3; row++, index /= 2 * reach + 1)
        image[row] = centre[row] + index % (2 * reach + 1) - reach;
}

/* ---- The whole solute ---- */

/* The images before the middle one are the opposites of those after it. The nearest, which prune most, come first. */
static void measure_own_images(hx_gap_finder *finder, int32_t molecule, hx_image_gap *gap) {
    for (int reach = 1; reach <= OWN_IMAGE_REACH; reach++) {
        const int side = 2 * reach + 1;
        for (int index = side * side * side / 2 + 1; index < side * side * side; index++) {
            approach own = {*gap, {molecule, molecule}, {0}};
            image_around((int64_t[3]){0}, reach, index, own.image);
            if (llabs(own.image[0]) == reach || llabs(own.image[1]) == reach || llabs(own.image[2]) == reach)
                measure(finder, &own);
            *gap = own.gap;
        }
    }
}

/* Of the second molecule: the one whose middle is about nearest to that of the first. */
static void nearest_image(const hx_gap_finder *finder, int32_t first, int32_t second, int64_t image[3]) {
    const double most_boxes = 1e9;
    const bounds *a = &finder->trees[first].nodes[1], *b = &finder->trees[second].nodes[1];
    double d[3];
    for (int axis = 0; axis < 3; axis++)
        d[axis] = (a->low[axis] + a->high[axis] - b->low[axis] - b->high[axis]) / 2;
    for (int row = 2; row >= 0; row--) {
        image[row] = (int64_t)fmax(-most_boxes, fmin(most_boxes, round(d[row] / finder->box->vectors[row][row])));
        for (int axis = 0; axis <= row; axis++)
            d[axis] -= (double)image[row] * finder->box->vectors[row][axis];
    }
}

/* Those between different molecules that are nearer than `limit`. Returns their number. */
static int32_t list_approaches(hx_gap_finder *finder, double limit) {
    int32_t count = 0;
    for (int32_t second = 1; second < finder->count; second++) {
        for (int32_t first = 0; first < second; first++) {
            int64_t nearest[3];
            nearest_image(finder, first, second, nearest);
            for (int index = 0; index < NEIGHBOURING_IMAGES; index++) {
                approach *between = &finder->approaches[count];
                *between = (approach){{limit, {0}}, {first, second}, {0}};
                image_around(nearest, 1, index, between->image);
                measure(finder, between);
                count += between->gap.distance < limit;
            }
        }
    }
    return count;
}

static int compare_approaches(const void *a, const void *b) {
    const double first = ((const approach *)a)->gap.distance, second = ((const approach *)b)->gap.distance;
    return (first > second) - (first < second);
}

/* Joins molecules into clusters, the nearest first, until an approach leads to a cluster's own image. */
static void join_molecules(hx_gap_finder *finder, hx_image_gap *gap) {
    const int32_t count = list_approaches(finder, gap->distance);
    qsort(finder->approaches, count, sizeof *finder->approaches, compare_approaches);
    int32_t clusters[HX_MOST_SOLUTE_MOLECULES];
    int64_t images[HX_MOST_SOLUTE_MOLECULES][3] = {0}; /* in which each molecule makes its cluster whole */
    for (int32_t i = 0; i < finder->count; i++)
        clusters[i] = i;
    for (const approach *between = finder->approaches; between < finder->approaches + count; between++) {
        const int32_t first = between->molecules[0], second = between->molecules[1], joining = clusters[second];
        int64_t move[3];
        for (int row = 0; row < 3; row++)
            move[row] = images[first][row] + between->image[row] - images[second][row];
        if (clusters[first] == joining && (move[0] || move[1] || move[2])) {
            *gap = between->gap;
            return;
        }
        for (int32_t i = 0; i < finder->count; i++) {
            for (int row = 0; row < 3 && clusters[i] == joining; row++)
                images[i][row] += move[row];
            clusters[i] = clusters[i] == joining ? clusters[first] : clusters[i];
        }
    }
}

bool hx_find_image_gap(hx_gap_finder *finder, const double *positions, const hx_box *box, hx_image_gap *gap) {
    finder->positions = positions;
    finder->box = box;
    finder->visits_left = finder->most_visits;
    *gap = (hx_image_gap){.distance = INFINITY};
    for (int32_t i = 0; i < finder->count; i++) {
        fit_tree(&finder->trees[i], positions);
        measure_own_images(finder, i, gap);
    }
    join_molecules(finder, gap);
    return finder->visits_left > 0 && isfinite(gap->distance) &&
           !hx_atoms_are_excluded(finder->system, gap->atoms[0], gap->atoms[1]);
}
