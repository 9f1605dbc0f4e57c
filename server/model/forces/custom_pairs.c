/* CustomNonbondedForce. */
#include "model/forces/extraction.h"
#include "model/forces/long_range.h"
#include "model/forces/long_range_du_dp.h"
#include "model/openmm/reader.h"

#include <math.h>

static int describe_tables(hx_build *build, hx_system *system, int index, const char *name,
                           hx_parameter_table *settable[HX_MAX_FORCE_TABLES]) {
    (void)build;
    hx_pair_force *pairs = &system->forces[index].pairs;
    pairs->table = (hx_parameter_table){.name = name,
                                        .force = index,
                                        .row_count = system->atom_count,
                                        .column_count = pairs->parameter_count,
                                        .columns = pairs->parameter_names,
                                        .values = pairs->parameters};
    settable[0] = &pairs->table;
    return 1;
}

/* A state may give any values to an atom that varies, so such an atom is never inert. */
static void on_rows_vary(hx_build *build, hx_force *force) {
    hx_pair_force *pairs = &force->pairs;
    pairs->inert = hx_keep_copy(build, pairs->inert, pairs->table.row_count, sizeof(bool));
    for (int32_t i = 0; i < pairs->table.varying_count; i++)
        pairs->inert[pairs->table.varying_rows[i]] = false;
}

static void set_state_terms(hx_build *build, hx_state *state, int index) {
    const hx_pair_force *pairs = &state->system->forces[index].pairs;
    if (!pairs->long_range)
        return;
    if (hx_state_changes_table(state, &pairs->table, 0))
        state->volume_coefficients[index] = hx_long_range_coefficient_with(
            build, state->system, pairs, hx_state_scratch_table(build, state, &pairs->table), state->globals);
    else
        state->volume_coefficients[index] = hx_long_range_coefficient(build, pairs, state->globals);
}

static hx_derived_force energy_formula(const hx_force *force) {
    return (hx_derived_force){.formula = force->pairs.formula, .table = &force->pairs.table, .sides = 2};
}

static const hx_parameter_table *long_range_table(const hx_force *force) {
    return force->pairs.long_range ? &force->pairs.table : NULL;
}

static void add_volume_du_dp(hx_build *build, const hx_state *state, const hx_force *force,
                             const hx_volume_du_dp *into) {
    if (force->pairs.long_range && (into->by_table || into->by_globals))
        hx_long_range_du_dp(build, state, into->derived, into->by_table, into->global_places, into->by_globals);
}

static bool cut_pairs(hx_extraction *from, int index, hx_force *force) {
    hx_pair_force *pairs = &force->pairs;
    pairs->method = HX_NO_CUTOFF;
    pairs->cutoff = 0;
    pairs->switch_distance = -1;
    pairs->long_range_correction = false;
    pairs->long_range = NULL;
    pairs->parameters = hx_extract_rows(from, &from->atoms, pairs->parameters, pairs->parameter_count * sizeof(double));
    pairs->inert = hx_extract_rows(from, &from->atoms, pairs->inert, sizeof(bool));
    pairs->exclusions = hx_extract_exclusions(from, &pairs->exclusions);
    pairs->groups = hx_keep_copy(from->build, pairs->groups, pairs->group_count, sizeof *pairs->groups);
    for (hx_interaction_group *group = pairs->groups; group < pairs->groups + pairs->group_count; group++)
        for (int set = 0; set < 2; set++)
            group->sets[set] = hx_extract_atom_set(from, group->sets[set], &group->sizes[set]);
    from->origins[index][0] = (struct hx_table_origin){&from->whole->forces[index].pairs.table, from->atoms.kept};
    return true;
}

static int list_loads(const hx_system *system, const hx_force *force, bool on_gpu,
                      hx_force_load loads[HX_MAX_FORCE_LOADS]) {
    enum { GROUPS_IN_A_SEARCH = 64 };
    (void)on_gpu;
    const hx_pair_force *pairs = &force->pairs;
    loads[0] = (hx_force_load){
        HX_LOAD_PAIRS, .formula = pairs->formula, .varying_share = hx_varying_share(pairs->formula, &pairs->table, 2),
        .pairs = {pairs->method, pairs->cutoff, .group_count = pairs->group_count, .groups = pairs->groups}};
    loads[1] = (hx_force_load){HX_LOAD_ATOMS, system->atom_count,
                               .weight = 1 + floor((double)pairs->group_count / GROUPS_IN_A_SEARCH)};
    return 2;
}

static const hx_force_type types[] = {
    {"CustomNonbondedForce", 3, hx_read_custom_nonbonded},
    {0},
};

const hx_model_force_ops hx_model_custom_pairs_ops = {
    .types = types,
    .may_be_in_atm = true,
    .describe_tables = describe_tables,
    .on_rows_vary = on_rows_vary,
    .set_state_terms = set_state_terms,
    .formula = energy_formula,
    .long_range_table = long_range_table,
    .add_volume_du_dp = add_volume_du_dp,
    .cut = cut_pairs,
    .list_loads = list_loads,
};
