/* One evaluation for each replica, with the atoms that vary hidden from the hot kernel, gives the part that no state
 * changes. The terms and pairs that do depend on the state are then evaluated in each. PME's reciprocal energy is
 * quadratic in the globals that move charges, so its few coefficients serve all states; only where states have charges
 * of their own does each take a transform. An ATMForce's two shadows go through the same, and the host applies its
 * formula. */
#include "engine/cuda/forces/energy_matrix.h"

#include "engine/atm_energy.h"
#include "engine/cuda/context/dispatch.h"
#include "engine/cuda/forces/atm.h"
#include "engine/cuda/forces/evaluation.h"
#include "engine/cuda/forces/nonbonded.h"
#include "engine/cuda/forces/query.h"

#include <stdlib.h>
#include <string.h>

/* The states that one launch takes. Each replica then has a record of write_energies, and one more for each pass over
 * the mesh. The first group's record also has the common part. */
typedef struct {
    hx_state_picks picks;
    int32_t mesh_passes;
    int32_t record_at;
} state_group;

typedef struct {
    const hx_energy_row *rows;
    /* Of the batch in hand: */
    int32_t *columns; /* by a state's id: one more than its index among the batch's states, or 0 */
    state_group *groups;
    int32_t group_count;
    int32_t replica_length;
} matrix_call;

typedef struct {
    const hx_state *state;
    int32_t accumulator_at, mesh_at; /* in the replica's records */
} matrix_entry;

typedef struct {
    const hx_layout *layout;
    int32_t batch_size, replica_length;
    hx_energy_row rows[HX_MAX_BATCH_SIZE];
    double *scratch;        /* of an ATMForce's formula; it follows the entries */
    matrix_entry entries[]; /* row after row */
} matrix_note;

static bool has_own_charges(const hx_layout *layout) {
    return layout->pme && layout->nonbonded->particle_table.varying_count > 0;
}

static int32_t product_count(const hx_layout *layout) {
    return layout->charge_basis_count * (layout->charge_basis_count + 1) / 2;
}

static int32_t products_at(const hx_layout *layout) {
    return 1 + layout->system->force_count;
}

static int32_t accumulators_at(const hx_layout *layout) {
    return products_at(layout) + product_count(layout);
}

static int32_t mesh_record_at(const hx_layout *layout, const state_group *group, int32_t pass) {
    return group->record_at + accumulators_at(layout) + group->picks.list.count + pass * (products_at(layout) + 1);
}

/* ---- Results ---- */

static double reciprocal_energy(const hx_layout *layout, const hx_state *state, const double *products) {
    double energy = 0;
    for (int b = 0; b < layout->charge_basis_count; b++) {
        for (int a = 0; a <= b; a++) {
            const double first = a == 0 ? 1 : state->globals[layout->charge_globals[a - 1]];
            const double second = b == 0 ? 1 : state->globals[layout->charge_globals[b - 1]];
            energy += (a == b ? 1 : 2) * first * second * *products++;
        }
    }
    return energy;
}

/* From the records of a replica, or of a shadow. */
static double sum_records(const hx_layout *layout, const matrix_entry *entry, const double *records, bool of_shadow) {
    double energy = records[entry->accumulator_at];
    if (layout->pairs_in_atm == of_shadow)
        energy += has_own_charges(layout) ? records[entry->mesh_at]
                                          : reciprocal_energy(layout, entry->state, records + products_at(layout));
    for (int force = 0; force < layout->system->force_count; force++)
        if (layout->system->forces[force].in_atm == of_shadow)
            energy += records[1 + force] + hx_state_energy(entry->state, force, records[0]);
    return energy;
}

static double entry_energy(const matrix_note *note, const matrix_entry *entry, const double *records) {
    const hx_layout *layout = note->layout;
    double energy = sum_records(layout, entry, records, false);
    if (layout->system->atm) {
        const size_t to_shadow = (size_t)note->batch_size * note->replica_length;
        const double u[HX_ATM_FRAMES] = {sum_records(layout, entry, records + to_shadow, true),
                                         sum_records(layout, entry, records + 2 * to_shadow, true)};
        double weights[HX_ATM_FRAMES];
        energy += hx_atm_energy(layout->system->atm, entry->state->globals, u, weights, note->scratch);
    }
    return isfinite(energy) ? energy : INFINITY;
}

static void deliver_rows(const hx_staging_buffer *staging) {
    const matrix_note *note = staging->note;
    const matrix_entry *entry = note->entries;
    for (int32_t batch_index = 0; batch_index < note->batch_size; batch_index++) {
        const double *records = (const double *)staging->host + (size_t)batch_index * note->replica_length;
        for (int32_t k = 0; k < note->rows[batch_index].state_count; k++)
            note->rows[batch_index].energies[k] = entry_energy(note, entry++, records);
    }
}

static matrix_entry locate_entry(const hx_cuda_context *context, const matrix_call *call, int32_t batch_index,
                                 hx_state_id id) {
    const hx_layout *layout = &context->layout;
    const int32_t column = call->columns[id] - 1, k = column % HX_LAUNCH_STATES;
    const state_group *group = &call->groups[column / HX_LAUNCH_STATES];
    const int32_t pass = __builtin_popcountll(group->picks.wanted[batch_index] & (((uint64_t)1 << k) - 1));
    return (matrix_entry){context->states[id].state, group->record_at + accumulators_at(layout) + k,
                          mesh_record_at(layout, group, pass) + products_at(layout)};
}

static hx_status expect_rows(hx_batch *batch, const matrix_call *call, hx_error *error) {
    size_t entry_count = 0;
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++)
        entry_count += call->rows[batch->items[batch_index]].state_count;
    const hx_layout *layout = &batch->context->layout;
    const size_t record_bytes = call->replica_length * sizeof(double);
    const size_t scratch_size = layout->system->atm ? hx_formula_scratch_size(layout->system->atm->formula) : 0;
    hx_staging_buffer *staging = NULL;
    HX_TRY(hx_batch_records(batch, hx_copies_of_a_replica(layout) * record_bytes,
                            sizeof(matrix_note) + entry_count * sizeof(matrix_entry) + scratch_size * sizeof(double),
                            &staging, error));
    batch->launch.record_bytes = record_bytes;
    matrix_note *note = staging->note;
    note->layout = layout;
    note->scratch = (double *)(note->entries + entry_count);
    note->batch_size = batch->size;
    note->replica_length = call->replica_length;
    matrix_entry *entry = note->entries;
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++) {
        const hx_energy_row row = note->rows[batch_index] = call->rows[batch->items[batch_index]];
        for (int32_t k = 0; k < row.state_count; k++)
            *entry++ = locate_entry(batch->context, call, batch_index, row.states[k]);
    }
    staging->deliver = deliver_rows;
    return HX_OK;
}

/* ---- Launches ---- */

static void pick_state(const hx_cuda_context *context, matrix_call *call, int32_t batch_index, hx_state_id id) {
    if (call->columns[id] == 0) {
        if (call->group_count == 0 || call->groups[call->group_count - 1].picks.list.count == HX_LAUNCH_STATES)
            call->groups[call->group_count++] = (state_group){0};
        hx_state_list *list = &call->groups[call->group_count - 1].picks.list;
        list->states[list->count++] = context->states[id].memory;
        call->columns[id] = (call->group_count - 1) * HX_LAUNCH_STATES + list->count;
    }
    const int32_t column = call->columns[id] - 1;
    call->groups[column / HX_LAUNCH_STATES].picks.wanted[batch_index] |= (uint64_t)1 << column % HX_LAUNCH_STATES;
}

static void group_states(const hx_batch *batch, matrix_call *call) {
    const hx_cuda_context *context = batch->context;
    memset(call->columns, 0, context->state_capacity * sizeof *call->columns);
    call->group_count = call->replica_length = 0;
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++) {
        const hx_energy_row *row = &call->rows[batch->items[batch_index]];
        for (int32_t k = 0; k < row->state_count; k++)
            pick_state(context, call, batch_index, row->states[k]);
    }
    for (state_group *group = call->groups; group < call->groups + call->group_count; group++) {
        for (int32_t batch_index = 0; has_own_charges(&context->layout) && batch_index < batch->size; batch_index++)
            group->mesh_passes = hx_most(group->mesh_passes, __builtin_popcountll(group->picks.wanted[batch_index]));
        group->record_at = call->replica_length;
        call->replica_length = mesh_record_at(&context->layout, group, group->mesh_passes);
    }
}

static hx_status write_record(const hx_batch *batch, int32_t record_at, int32_t products, int32_t states,
                              hx_error *error) {
    hx_batch moved = *batch;
    moved.launch.records += record_at * sizeof(double);
    HX_LAUNCH(&moved, write_energies, .blocks = 1, .arguments = {&products, &states});
    return HX_OK;
}

/* In each pass a replica visits the next state that it wants. A replica that has none left repeats the first, whose
 * energy is ignored. */
static hx_status pass_over_mesh(const hx_batch *batch, state_group group, hx_error *error) {
    int32_t for_good = false;
    for (int32_t pass = 0; pass < group.mesh_passes && hx_batch_takes_pairs(batch); pass++) {
        hx_state_list visited = {batch->size, {0}};
        for (int32_t batch_index = 0; batch_index < batch->size; batch_index++) {
            uint64_t *left = &group.picks.wanted[batch_index];
            visited.states[batch_index] = group.picks.list.states[*left ? __builtin_ctzll(*left) : 0];
            *left &= *left - 1;
        }
        HX_LAUNCH(batch, enter_states, .blocks = 1, .arguments = {&visited, &for_good});
        HX_TRY(hx_batch_mesh_energy(batch, error));
        HX_TRY(write_record(batch, mesh_record_at(&batch->context->layout, &group, pass), 1, 0, error));
    }
    return HX_OK;
}

static hx_status write_records(hx_batch *batch, const matrix_call *call, hx_error *error) {
    const hx_cuda_context *context = batch->context;
    const hx_layout *layout = &context->layout;
    const bool hides =
        layout->i_atom_count > layout->first_alchemical_i_atom || (layout->sorted && layout->alchemical_count > 0);
    int32_t no = false;
    HX_LAUNCH(batch, show_alchemical_atoms, .blocks = hides, .arguments = {&no});
    HX_TRY(hx_batch_common_energies(batch, error));
    for (const state_group *group = call->groups; group < call->groups + call->group_count; group++) {
        HX_TRY(hx_batch_state_energies(batch, &group->picks, error));
        HX_TRY(write_record(batch, group->record_at, product_count(layout), group->picks.list.count, error));
        HX_TRY(pass_over_mesh(batch, *group, error));
    }
    hx_state_list own = {batch->size, {0}};
    for (int32_t batch_index = 0; batch_index < batch->size; batch_index++)
        own.states[batch_index] =
            context->states[context->replicas[call->rows[batch->items[batch_index]].replica].state].memory;
    HX_LAUNCH(batch, enter_states, .blocks = hides, .arguments = {&own, &no});
    return HX_OK;
}

static hx_status fill_rows(hx_batch *batch, matrix_call *call, hx_error *error) {
    group_states(batch, call);
    HX_TRY(expect_rows(batch, call, error));
    HX_TRY(write_records(batch, call, error));
    if (!batch->context->layout.system->atm)
        return HX_OK;
    hx_batch shadows = hx_shadow_batch(batch);
    group_states(&shadows, call); /* the same groups, with a pick for each shadow */
    HX_TRY(hx_batch_place_shadows(batch, false, error));
    return write_records(&shadows, call, error);
}

static hx_status fill_batches(const hx_batches *all, void *call, hx_error *error) {
    for (int32_t b = 0; b < all->count; b++)
        HX_TRY(fill_rows(&all->batches[b], call, error));
    return HX_OK;
}

static hx_status fill_by_parts(hx_cuda_context *context, const hx_energy_row *rows, int32_t count, hx_error *error) {
    hx_energy_row *wanted = calloc(count + 1, sizeof *wanted);
    hx_replica_id *replicas = calloc(count + 1, sizeof *replicas);
    matrix_call call = {.rows = wanted,
                        .columns = calloc(context->state_capacity + 1, sizeof *call.columns),
                        .groups = calloc(context->state_capacity / HX_LAUNCH_STATES + 1, sizeof *call.groups)};
    hx_status status = HX_OK;
    if (wanted && replicas && call.columns && call.groups) {
        int32_t kept = 0;
        for (const hx_energy_row *row = rows; row < rows + count; row++) {
            wanted[kept] = *row;
            replicas[kept] = row->replica;
            kept += row->state_count > 0;
        }
        status = hx_with_batches(context, replicas, NULL, kept, false, fill_batches, &call, error);
    } else {
        status = hx_fail(error, HX_OUT_OF_MEMORY, "no host memory for %d rows of an energy matrix", count);
    }
    free(wanted);
    free(replicas);
    free(call.columns);
    free(call.groups);
    return status;
}

/* Each entry is a whole evaluation. */
static hx_status fill_by_queries(hx_context *base, const hx_energy_row *rows, int32_t count, hx_error *error) {
    for (int32_t first = 0; first < count; first += HX_MAX_BATCH_SIZE) {
        for (int32_t k = 0;; k++) {
            hx_query queries[HX_MAX_BATCH_SIZE];
            int32_t asked = 0;
            for (const hx_energy_row *row = rows + first; row < rows + hx_least(first + HX_MAX_BATCH_SIZE, count);
                 row++)
                if (k < row->state_count)
                    queries[asked++] =
                        (hx_query){.replica = row->replica, .state = row->states[k], .energy = row->energies + k};
            if (asked == 0)
                break;
            HX_TRY(hx_cuda_evaluate(base, queries, asked, error));
        }
    }
    return HX_OK;
}

hx_status hx_cuda_energy_rows(hx_context *base, const hx_energy_row *rows, int32_t count, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    if (context->layout.varies_widely || context->layout.charge_basis_count > HX_MESH_MAX_GROUP)
        return fill_by_queries(base, rows, count, error);
    return fill_by_parts(context, rows, count, error);
}
