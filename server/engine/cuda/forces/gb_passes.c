#include "engine/cuda/forces/gb_passes.h"

#include "engine/cuda/codegen/constants.h"

enum { BEGIN, SCREENING_PAIRS, ENERGY_TERMS, ENERGY_PAIRS, FORCE_PAIRS, CHAIN_TERMS, CHAIN_PAIRS };

/* ---- The layout ---- */

void hx_gb_ask_for_sort(hx_layout *layout, hx_pair_method method) {
    layout->sorted = true;
    layout->wrapped = layout->wrapped || method == HX_CUTOFF_PERIODIC;
}

static bool has_same_pairs(const hx_layout *layout, int index, hx_pair_method method, double cutoff) {
    const hx_nonbonded_force *nonbonded = layout->nonbonded;
    const hx_force *forces = layout->system->forces;
    return layout->cluster_pairs && layout->shared_force < 0 && nonbonded->method == method &&
           (method == HX_NO_CUTOFF || nonbonded->cutoff == cutoff) &&
           forces[index].in_atm == forces[layout->system->nonbonded_index].in_atm;
}

hx_gb_force_layout hx_gb_lay_out(hx_layout *layout, int index, hx_pair_method method, double cutoff, bool may_take) {
    const bool takes = may_take && !layout->pair_forces_in_gb && has_same_pairs(layout, index, method, cutoff);
    layout->pair_forces_in_gb = layout->pair_forces_in_gb || takes;
    return (hx_gb_force_layout){
        .record = {.index = index,
                   .uses_box = method == HX_CUTOFF_PERIODIC,
                   .cutoff_squared = hx_gb_number_of(method == HX_NO_CUTOFF ? 1e30 : cutoff * cutoff)},
        .takes_nonbonded = takes};
}

static int32_t cluster_count(const hx_layout *layout) {
    return hx_slot_count(layout) / HX_CLUSTER;
}

/* Warps for each cluster. A small System needs more of them to fill a card, as long as each gets a few rounds. */
static int32_t part_count(const hx_layout *layout) {
    const int32_t clusters = cluster_count(layout);
    return clusters < 16 ? 1 : clusters < 64 ? 2 : clusters < 160 ? 3 : clusters < 2048 ? 2 : 1;
}

void hx_gb_print_constants(const hx_layout *layout, const hx_gb_tables *tables, const char *prefix, bool used,
                           FILE *out) {
    const int32_t clusters = used ? cluster_count(layout) : 1;
    const hx_constant constants[] = {{"QUADS", used ? hx_divide_up(3 + tables->most_terms, 4) : 1},
                                     {"SUMS", hx_most(1, tables->most_carried)},
                                     {"SLOTS", used ? hx_slot_count(layout) : 1},
                                     {"CLUSTERS", clusters},
                                     {"REGIONS", hx_divide_up(clusters, HX_GB_REGION)},
                                     {"PARTS", part_count(layout)}};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s_%s", prefix, constants[i].name);
        HX_PRINT_CONSTANTS("int", out, {name, constants[i].value});
    }
}

/* ---- The launches ---- */

static hx_status launch(const hx_force_call *call, int kernel, hx_shape shape, hx_error *error) {
    const hx_layout *layout = &call->batch->context->layout;
    const bool is_of_atoms = kernel == BEGIN || kernel == ENERGY_TERMS || kernel == CHAIN_TERMS;
    shape.threads = is_of_atoms ? hx_slot_count(layout) : cluster_count(layout) * part_count(layout) * HX_PACK;
    shape.overlaps = kernel != BEGIN && call->batch->overlap >= HX_OVERLAP_SHORT;
    return hx_batch_launch(call->batch, &call->kernels[kernel], shape, error);
}

#define LAUNCH(kernel, ...) HX_TRY(launch(call, kernel, (hx_shape){.arguments = {__VA_ARGS__}}, error))

static hx_status evaluate(const hx_force_call *call, hx_gb_force_layout *force, int32_t turn, hx_error *error) {
    static const hx_state_picks own_state = {0};
    int32_t for_energy = call->wanted == HX_WANT_ENERGIES;
    hx_gb_record *record = &force->record;
    LAUNCH(BEGIN, record, (void *)(for_energy ? call->states : &own_state), &turn);
    if (force->screens)
        LAUNCH(SCREENING_PAIRS, record);
    LAUNCH(ENERGY_TERMS, record, &for_energy);
    if (force->has_pair_energy)
        LAUNCH(for_energy ? ENERGY_PAIRS : FORCE_PAIRS, record);
    if (for_energy)
        return HX_OK;
    LAUNCH(CHAIN_TERMS, record);
    if (force->chains)
        LAUNCH(CHAIN_PAIRS, record);
    return HX_OK;
}

/* In the energy matrix, a force that reads no global belongs to the common part. One that does is evaluated whole in
 * each state, and a replica's states take turns, since they share its scratch. */
static int32_t turn_count(const hx_force_call *call, const hx_gb_force_layout *force) {
    if (!hx_call_takes(call, force->record.index))
        return 0;
    if (call->wanted == HX_WANT_FORCES || call->states->list.count == 0)
        return !(force->reads_globals && call->of_charge_basis);
    int32_t turns = 0;
    for (int32_t batch_index = 0; force->reads_globals && batch_index < call->batch->size; batch_index++)
        turns = hx_most(turns, __builtin_popcountll(call->states->wanted[batch_index]));
    return turns;
}

hx_status hx_gb_sum(const hx_force_call *call, hx_error *error) {
    const hx_gb_tables *tables = call->tables;
    for (hx_gb_force_layout *force = tables->forces; force < tables->forces + tables->count; force++)
        for (int32_t turn = 0, turns = turn_count(call, force); turn < turns; turn++)
            HX_TRY(evaluate(call, force, turn, error));
    return HX_OK;
}
