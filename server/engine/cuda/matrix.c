/* The energy of every replica in every state.
 *
 * One evaluation for each replica, with its alchemical atoms hidden, gives the part that no state changes. The terms
 * and pairs that do depend on the state are then evaluated in each. PME's reciprocal energy is quadratic in the globals
 * that move charges, so its few coefficients serve all states. */
#include "engine/cuda/evaluation.h"

#include <stdlib.h>

typedef struct {
    const hx_state_id *states;
    int32_t state_count;
    double *energies;
} matrix_call;

typedef struct {
    const hx_plan *plan;
    int32_t lanes, state_count;
    double *rows[HX_LAUNCH_LANES];
    const hx_state *states[];
} matrix_note;

static int32_t product_count(const hx_plan *plan) {
    return plan->charge_basis_count * (plan->charge_basis_count + 1) / 2;
}

/* A lane has one record of write_energies for each launch's worth of states. The first has the common part. */
static size_t record_length(const hx_plan *plan) {
    return 1 + (size_t)plan->system->force_count + product_count(plan) + HX_LAUNCH_STATES;
}

static double reciprocal_energy(const hx_plan *plan, const hx_state *state, const double *products) {
    double energy = 0;
    for (int b = 0; b < plan->charge_basis_count; b++) {
        for (int a = 0; a <= b; a++) {
            const double first = a == 0 ? 1 : state->globals[plan->charge_globals[a - 1]];
            const double second = b == 0 ? 1 : state->globals[plan->charge_globals[b - 1]];
            energy += (a == b ? 1 : 2) * first * second * *products++;
        }
    }
    return energy;
}

static void deliver_matrix(const hx_parcel *parcel) {
    const matrix_note *note = parcel->note;
    const hx_plan *plan = note->plan;
    const int forces = plan->system->force_count;
    const size_t length = record_length(plan), lane_length = length * hx_divide_up(note->state_count, HX_LAUNCH_STATES);
    for (int32_t lane = 0; lane < note->lanes; lane++) {
        const double *common = (const double *)parcel->host + lane * lane_length;
        for (int32_t k = 0; k < note->state_count; k++) {
            const double *by_state = common + (k / HX_LAUNCH_STATES + 1) * length - HX_LAUNCH_STATES;
            double energy =
                by_state[k % HX_LAUNCH_STATES] + reciprocal_energy(plan, note->states[k], common + 1 + forces);
            for (int force = 0; force < forces; force++)
                energy += common[1 + force] + hx_state_energy(note->states[k], force, common[0]);
            note->rows[lane][k] = isfinite(energy) ? energy : INFINITY;
        }
    }
}

static hx_status expect_rows(hx_batch *batch, const matrix_call *call, hx_error *error) {
    const hx_cuda_context *context = batch->context;
    const size_t lane_bytes =
        record_length(&context->plan) * hx_divide_up(call->state_count, HX_LAUNCH_STATES) * sizeof(double);
    hx_parcel *parcel = NULL;
    HX_TRY(hx_batch_records(batch, lane_bytes, sizeof(matrix_note) + call->state_count * sizeof(hx_state *), &parcel,
                            error));
    matrix_note *note = parcel->note;
    note->plan = &context->plan;
    note->lanes = batch->lanes;
    note->state_count = call->state_count;
    for (int32_t lane = 0; lane < batch->lanes; lane++)
        note->rows[lane] = call->energies + (size_t)batch->items[lane] * call->state_count;
    for (int32_t k = 0; k < call->state_count; k++)
        note->states[k] = context->states[call->states[k]].state;
    parcel->deliver = deliver_matrix;
    return HX_OK;
}

static hx_status fill_rows(hx_batch *batch, const matrix_call *call, hx_error *error) {
    const hx_cuda_context *context = batch->context;
    const bool hides = context->plan.sorted && context->plan.alchemical_count > 0;
    int32_t shown = false, products = product_count(&context->plan);
    HX_TRY(expect_rows(batch, call, error));
    HX_LAUNCH(batch, show_alchemical_atoms, .blocks = hides, .arguments = {&shown});
    HX_TRY(hx_batch_common_energies(batch, error));
    for (int32_t first = 0; first < call->state_count; first += HX_LAUNCH_STATES) {
        hx_state_list list = {hx_least(call->state_count - first, HX_LAUNCH_STATES), {0}};
        for (int32_t k = 0; k < list.count; k++)
            list.states[k] = context->states[call->states[first + k]].memory;
        HX_TRY(hx_batch_state_energies(batch, &list, error));
        HX_LAUNCH(batch, write_energies, .blocks = 1, .arguments = {&products, &list.count});
        batch->launch.records += record_length(&context->plan) * sizeof(double);
    }
    shown = true;
    HX_LAUNCH(batch, show_alchemical_atoms, .blocks = hides, .arguments = {&shown});
    return HX_OK;
}

static hx_status fill_batches(const hx_batches *all, void *call, hx_error *error) {
    for (int32_t b = 0; b < all->count; b++)
        HX_TRY(fill_rows(&all->batches[b], call, error));
    return HX_OK;
}

/* With more globals on the charges than the mesh takes at once, each entry is a whole evaluation. */
static hx_status fill_by_queries(hx_context *base, const hx_replica_id *replicas, int32_t replica_count,
                                 const matrix_call *call, hx_error *error) {
    for (int32_t k = 0; k < call->state_count; k++) {
        for (int32_t first = 0; first < replica_count; first += HX_LAUNCH_LANES) {
            hx_query queries[HX_LAUNCH_LANES];
            const int32_t count = hx_least(replica_count - first, HX_LAUNCH_LANES);
            for (int32_t i = 0; i < count; i++)
                queries[i] = (hx_query){.replica = replicas[first + i],
                                        .state = call->states[k],
                                        .energy = call->energies + (size_t)(first + i) * call->state_count + k};
            HX_TRY(hx_cuda_evaluate(base, queries, count, error));
        }
    }
    return HX_OK;
}

hx_status hx_cuda_energy_matrix(hx_context *base, const hx_replica_id *replicas, int32_t replica_count,
                                const hx_state_id *states, int32_t state_count, double *energies, hx_error *error) {
    hx_cuda_context *context = NULL;
    HX_TRY(hx_cuda_enter(base, &context, error));
    matrix_call call = {states, state_count, energies};
    if (state_count == 0 || context->plan.charge_basis_count > HX_MESH_MAX_GROUP)
        return fill_by_queries(base, replicas, replica_count, &call, error);
    return hx_with_batches(context, replicas, NULL, replica_count, false, fill_batches, &call, error);
}
