#include "model/constraints.h"

#include "base/lists.h"

#include <math.h>

/* One connected set of constraints. */
typedef struct {
    const hx_system *system;
    const int32_t *degrees; /* for each atom, how many constraints it is in */
    const int32_t *members;
    int32_t count;
} cluster;

static const hx_constraint *member(const cluster *set, int32_t i) {
    return &set->system->constraints.all[set->members[i]];
}

static int32_t other_end(const hx_constraint *constraint, int32_t atom) {
    return constraint->atoms[constraint->atoms[0] == atom];
}

/* Equal but for rounding in unit conversions. */
static bool nearly_equal(double a, double b) {
    return fabs(a - b) <= 1e-12 * a;
}

static bool is_water(const cluster *set, hx_rigid_water *water) {
    if (set->count != 3)
        return false;
    for (int i = 0; i < 3; i++)
        if (set->degrees[member(set, i)->atoms[0]] != 2 || set->degrees[member(set, i)->atoms[1]] != 2)
            return false;
    const double *masses = set->system->masses;
    for (int i = 0; i < 3; i++) {
        const hx_constraint *base = member(set, i), *leg = member(set, (i + 1) % 3);
        const int32_t a = base->atoms[0], b = base->atoms[1];
        if (!nearly_equal(leg->length, member(set, (i + 2) % 3)->length) || !nearly_equal(masses[a], masses[b]) ||
            base->length >= 2 * leg->length)
            continue;
        const int32_t apex = leg->atoms[leg->atoms[0] == a || leg->atoms[0] == b];
        *water = (hx_rigid_water){{apex, a < b ? a : b, a < b ? b : a}, leg->length, base->length};
        return true;
    }
    return false;
}

static bool is_shake_cluster(const cluster *set, hx_shake_cluster *shake_cluster) {
    const int32_t a = member(set, 0)->atoms[0], b = member(set, 0)->atoms[1];
    const bool b_leads = set->count == 1 ? set->system->masses[b] > set->system->masses[a] : set->degrees[b] > 1;
    const int32_t centre = b_leads ? b : a;
    if (set->count > HX_SHAKE_CLUSTER_ARMS || set->degrees[centre] != set->count)
        return false;
    *shake_cluster = (hx_shake_cluster){.centre = centre, .arm_count = set->count};
    for (int i = 0; i < set->count; i++) {
        shake_cluster->arms[i] = other_end(member(set, i), centre);
        shake_cluster->lengths[i] = member(set, i)->length;
    }
    return true;
}

/* Each constraint's label is the lowest atom of its connected set. */
static int32_t *label_constraints(hx_build *build, const hx_system *system, int32_t *degrees) {
    const hx_constraints *constraints = &system->constraints;
    int32_t *sets = hx_sets_create(build, system->atom_count);
    for (const hx_constraint *item = constraints->all; item < constraints->all + constraints->count; item++) {
        hx_sets_join(sets, item->atoms[0], item->atoms[1]);
        degrees[item->atoms[0]]++;
        degrees[item->atoms[1]]++;
    }
    int32_t *labels = HX_SCRATCH(build, constraints->count, int32_t);
    for (int32_t i = 0; i < constraints->count; i++)
        labels[i] = hx_sets_find(sets, constraints->all[i].atoms[0]);
    return labels;
}

void hx_sort_constraints(hx_build *build, hx_system *system) {
    hx_constraints *constraints = &system->constraints;
    int32_t *degrees = HX_SCRATCH(build, system->atom_count, int32_t);
    int32_t *labels = label_constraints(build, system, degrees);
    const hx_lists sets = hx_lists_by_label(build, labels, constraints->count, system->atom_count);
    hx_rigid_water *waters = HX_SCRATCH(build, sets.count, hx_rigid_water);
    hx_shake_cluster *shake_clusters = HX_SCRATCH(build, sets.count, hx_shake_cluster);
    for (int32_t i = 0; i < sets.count; i++) {
        const cluster set = {system, degrees, sets.items + sets.starts[i], sets.starts[i + 1] - sets.starts[i]};
        if (is_water(&set, &waters[constraints->water_count]))
            constraints->water_count++;
        else if (is_shake_cluster(&set, &shake_clusters[constraints->shake_cluster_count]))
            constraints->shake_cluster_count++;
        else
            continue;
        for (int32_t k = 0; k < set.count; k++)
            labels[set.members[k]] = -1;
    }
    constraints->waters = hx_keep_copy(build, waters, constraints->water_count, sizeof *waters);
    constraints->shake_clusters =
        hx_keep_copy(build, shake_clusters, constraints->shake_cluster_count, sizeof *shake_clusters);
    constraints->networks = hx_lists_by_label(build, labels, constraints->count, system->atom_count);
}
