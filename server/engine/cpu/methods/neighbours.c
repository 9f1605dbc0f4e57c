/* The near pairs of one frame, or their clusters. A walk finds each slot's partners among the later slots, and stops as
 * soon as they are too many; they are then put in the atoms' order, or joined. */
#include "base/lists.h"
#include "engine/cpu/context.h"
#include "engine/neighbour_search.h"

typedef struct {
    const hx_neighbour_search *search;
    const double (*positions)[3];
    hx_neighbours *result;
    hx_near_point *points; /* by slot */
    int32_t *bucket_starts;
    int32_t *found;        /* atoms */
    int32_t *found_starts; /* by slot */
} finder;

static void sort_into_buckets(hx_build *build, finder *f) {
    const hx_neighbour_search *search = f->search;
    const hx_cell_grid *grid = &search->rule.grid;
    hx_cell_index *places = HX_SCRATCH(build, search->atom_count, hx_cell_index);
    /* Filling a bucket moves its entry on by one place, to where the next bucket's start belongs. */
    int32_t *starts = f->bucket_starts = HX_SCRATCH(build, grid->buckets + 2, int32_t);
    for (int32_t atom = 0; atom < search->atom_count; atom++) {
        places[atom] = hx_nearness_locate(&search->rule, f->positions[atom]);
        starts[hx_cell_list_bucket(grid, places[atom]) + 2] += search->chosen[atom];
    }
    for (int32_t bucket = 2; bucket <= grid->buckets; bucket++)
        starts[bucket] += starts[bucket - 1];
    f->points = HX_SCRATCH(build, search->chosen_count, hx_near_point);
    for (int32_t atom = 0; atom < search->atom_count; atom++) {
        const double *p = f->positions[atom];
        if (search->chosen[atom])
            f->points[starts[hx_cell_list_bucket(grid, places[atom]) + 1]++] =
                (hx_near_point){{p[0], p[1], p[2]}, atom, places[atom].row};
    }
}

/* The pairs that the search would try, or an upper bound where that is cheaper and within the limit. */
static int64_t crowd_of(const finder *f) {
    const hx_nearness *rule = &f->search->rule;
    int64_t fullest = 0, crowd = 0;
    for (const int32_t *start = f->bucket_starts; start < f->bucket_starts + rule->grid.buckets; start++)
        fullest = start[1] - start[0] > fullest ? start[1] - start[0] : fullest;
    if (27 * fullest * f->search->chosen_count <= HX_MAX_TRIED_PAIRS)
        return 27 * fullest * f->search->chosen_count;
    for (int32_t slot = 0; slot < f->search->chosen_count; slot++)
        crowd += hx_cell_list_crowd(&rule->grid, f->bucket_starts, hx_nearness_locate(rule, f->points[slot].position));
    return crowd;
}

/* Writes the atoms of later slots that are near this one's, and returns how many they are. */
static int32_t find_partners(const finder *f, int32_t slot, int32_t *restrict found) {
    const hx_nearness rule = f->search->rule;
    const hx_near_point own = f->points[slot];
    const hx_cell_index place = hx_nearness_locate(&rule, own.position);
    int32_t count = 0;
    for (int index = 0; index < hx_cell_list_run_count(&rule.grid, place); index++) {
        const hx_cell_run run = hx_cell_list_run(&rule.grid, f->bucket_starts, place, index);
        for (int32_t other = run.first > slot ? run.first : slot + 1; other < run.end; other++) {
            const hx_near_point *point = &f->points[other];
            found[count] = point->atom;
            count += (point->row == run.row) & hx_are_near(&rule, own.position, point->position);
        }
    }
    return count;
}

static void require(hx_build *build, hx_status status, const hx_error *error) {
    if (status != HX_OK)
        hx_build_fail(build, status, "%s", error->message);
}

static void walk(hx_build *build, finder *f) {
    const int32_t slots = f->search->chosen_count;
    const int64_t crowd = crowd_of(f);
    hx_error error;
    require(build, hx_neighbours_check_crowd(f->search, crowd, &error), &error);
    /* Room for the limit is cheap: the system maps only the pages that are written. */
    f->found = HX_SCRATCH(build, (crowd / 2 < HX_MAX_NEAR_PAIRS ? crowd / 2 : HX_MAX_NEAR_PAIRS) + slots, int32_t);
    int32_t *starts = f->found_starts = HX_SCRATCH(build, slots + 1, int32_t);
    for (int32_t slot = 0; slot < slots; slot++) {
        starts[slot + 1] = starts[slot] + find_partners(f, slot, f->found + starts[slot]);
        require(build, hx_neighbours_check_count(f->search, starts[slot + 1], &error), &error);
    }
    f->result->pair_count = starts[slots];
    require(build, hx_neighbours_allocate(f->search, f->result, &error), &error);
}

static inline void for_each_pair(const finder *f, int32_t *by_atom,
                                 void (*visit)(const finder *, int32_t *by_atom, int32_t low, int32_t high)) {
    for (int32_t slot = 0; slot < f->search->chosen_count; slot++) {
        const int32_t atom = f->points[slot].atom;
        for (int32_t i = f->found_starts[slot]; i < f->found_starts[slot + 1]; i++) {
            const int32_t low = atom < f->found[i] ? atom : f->found[i];
            visit(f, by_atom, low, atom + f->found[i] - low);
        }
    }
}

static void count_pair(const finder *f, int32_t *counts, int32_t low, int32_t high) {
    (void)f, (void)high;
    counts[low]++;
}

static void list_pair(const finder *f, int32_t *ends, int32_t low, int32_t high) {
    f->result->partners[--ends[low]] = high;
}

static void join_pair(const finder *f, int32_t *sets, int32_t low, int32_t high) {
    (void)f;
    hx_sets_join(sets, low, high);
}

/* Each atom's entry in `starts` is its count, then its end, and when its partners are in, its start. */
static void list_partners(const finder *f) {
    const int32_t atom_count = f->search->atom_count;
    int32_t *starts = f->result->starts;
    for_each_pair(f, starts, count_pair);
    for (int32_t atom = 0; atom < atom_count; atom++)
        starts[atom + 1] += starts[atom];
    for_each_pair(f, starts, list_pair);
    for (int32_t atom = 0; atom < atom_count; atom++)
        hx_sort_partners(f->result->partners + starts[atom], starts[atom + 1] - starts[atom]);
}

static void label_atoms(hx_build *build, const finder *f) {
    int32_t *labels = f->result->labels, *sets = hx_sets_create(build, f->search->atom_count);
    for_each_pair(f, sets, join_pair);
    for (int32_t atom = 0; atom < f->search->atom_count; atom++) {
        const int32_t lowest = hx_sets_find(sets, atom);
        labels[atom] = !f->search->chosen[atom] ? -1 : lowest < atom ? labels[lowest] : f->result->cluster_count++;
    }
}

static void find(hx_build *build, void *argument) {
    finder *f = argument;
    sort_into_buckets(build, f);
    walk(build, f);
    if (f->search->query->clusters)
        label_atoms(build, f);
    else
        list_partners(f);
}

hx_status hx_cpu_neighbours(hx_context *context, const hx_neighbour_search *search, hx_neighbours *result,
                            hx_error *error) {
    const hx_cpu_replica *replica = ((hx_cpu_context *)context)->replicas.items[search->query->replica];
    finder f = {.search = search, .positions = (const double(*)[3])replica->positions, .result = result};
    return hx_build_run(find, &f, NULL, error);
}
