/* neighbours and clusters. */
#include "net/replica_request.h"

typedef struct {
    const char *name;
    int32_t **values;
    size_t bytes;
    int64_t download; /* 0: it goes in the reply */
} result_array;

typedef struct {
    hx_replica_request base; /* first, for the steps that replicas' requests share */
    result_array *arrays;    /* of each replica in turn */
    int arrays_each;
} searching;

static hx_status plan_search(hx_request *request, hx_error *error) {
    enum { NUMBERS_TO_A_RESULT = 16 };
    searching *state = request->state;
    hx_operation *op = &state->base.op;
    const hx_system *system = op->replica_set->loaded->system;
    const hx_value *listed = hx_field_of(request, "atoms");
    const int64_t max_pairs = hx_as_int(hx_field_of(request, "max_pairs"), HX_MAX_NEAR_PAIRS);
    if (max_pairs < 1 || max_pairs > HX_MAX_NEAR_PAIRS)
        return hx_fail_field(error, HX_BAD_REQUEST, "max_pairs", "must be from 1 to %d", HX_MAX_NEAR_PAIRS);
    HX_TRY(hx_check_reply_numbers(request, 2.0 * NUMBERS_TO_A_RESULT * op->count, error));
    HX_TRY(hx_request_reserve(request, (system->atom_count + 1.0) * op->count * sizeof(int32_t)));
    int32_t *atoms = listed ? hx_request_allocate(request, hx_list_size(listed), sizeof *atoms) : NULL;
    op->kind = HX_OPERATION_SEARCH;
    op->search = (hx_neighbour_query){
        .distance = hx_as_real(hx_field_of(request, "distance"), 0),
        .periodic = hx_as_bool(hx_field_of(request, "periodic"), system->periodic),
        .atoms = atoms,
        .atom_count = (int32_t)hx_list_size(listed),
        .clusters = request->op == HX_OP_CLUSTERS,
        .max_pairs = (int32_t)max_pairs,
    };
    state->arrays_each = op->search.clusters ? 1 : 2;
    HX_ALLOCATE(request, op->neighbours, op->count);
    HX_ALLOCATE(request, state->arrays, op->count * state->arrays_each);
    HX_TRY(hx_request_allocated(request));
    hx_copy_indices(listed, atoms);
    return HX_OK;
}

static void list_arrays(const hx_operation *op, hx_neighbours *result, result_array *arrays) {
    const size_t atoms = (size_t)op->replica_set->loaded->system->atom_count;
    if (op->search.clusters) {
        arrays[0] = (result_array){"labels", &result->labels, atoms * sizeof(int32_t), 0};
    } else {
        arrays[0] = (result_array){"starts", &result->starts, (atoms + 1) * sizeof(int32_t), 0};
        arrays[1] = (result_array){"partners", &result->partners, (size_t)result->pair_count * sizeof(int32_t), 0};
    }
}

static hx_status offer_what_does_not_fit(hx_request *request, hx_error *error) {
    searching *state = request->state;
    hx_operation *op = &state->base.op;
    size_t room = (size_t)request->limits->message_bytes / 2;
    hx_charge_release(&op->pair_charge);
    HX_TRY(hx_request_reserve(request, (double)op->listed_pairs * sizeof(int32_t)));
    for (int32_t i = 0; i < op->count; i++)
        list_arrays(op, &op->neighbours[i], state->arrays + (size_t)i * state->arrays_each);
    for (int32_t i = 0; i < op->count * state->arrays_each; i++) {
        result_array *array = &state->arrays[i];
        if (array->bytes <= room) {
            room -= array->bytes;
            continue;
        }
        if (hx_download_offer(request, *array->values, array->bytes, &array->download, error) != HX_OK) {
            while (i-- > 0)
                hx_download_withdraw(request, state->arrays[i].download);
            return error->status;
        }
        *array->values = NULL;
    }
    return HX_OK;
}

static void put_array(hx_writer *reply, const result_array *array) {
    if (!array->download) {
        hx_put_bin(reply, array->name, *array->values, array->bytes);
        return;
    }
    hx_begin_map(reply, array->name);
    hx_put_int(reply, "download", array->download);
    hx_put_int(reply, "size", (int64_t)array->bytes);
    hx_end(reply);
}

static hx_status put_results(hx_request *request, hx_error *error) {
    (void)error;
    const searching *state = request->state;
    const hx_operation *op = &state->base.op;
    const result_array *array = state->arrays;
    hx_begin_list(&request->reply, "results");
    for (int32_t i = 0; i < op->count; i++) {
        hx_begin_map(&request->reply, NULL);
        hx_put_int(&request->reply, "pairs", op->neighbours[i].pair_count);
        if (op->search.clusters)
            hx_put_int(&request->reply, "clusters", op->neighbours[i].cluster_count);
        for (int k = 0; k < state->arrays_each; k++)
            put_array(&request->reply, array++);
        hx_end(&request->reply);
    }
    return HX_OK;
}

static void close_searching(hx_request *request) {
    hx_operation *op = hx_operation_of(request);
    hx_charge_release(&op->pair_charge);
    for (int32_t i = 0; op->neighbours && i < op->count; i++)
        hx_neighbours_free(&op->neighbours[i]);
    hx_replica_request_close(request);
}

const hx_handler hx_handle_search = {
    .steps = HX_STEPS(HX_LOOP(hx_take_turn), HX_LOOP(plan_search), HX_LOOP(hx_perform), HX_LOOP(hx_check_performance),
                      HX_LOOP(offer_what_does_not_fit), HX_HELPER_IF_LARGE(put_results)),
    .state_bytes = sizeof(searching),
    .close = close_searching,
    .is_logged = true,
};
