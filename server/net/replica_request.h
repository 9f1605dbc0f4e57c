/* What the requests on replicas share. Each waits for its replicas' turn, plans an operation, and has it performed. */
#ifndef HX_NET_REPLICA_REQUEST_H
#define HX_NET_REPLICA_REQUEST_H

#include "net/handlers.h"
#include "replicas/operation.h"

typedef struct {
    hx_request *request;
    hx_operation op;
    hx_claim claim;
    bool has_claim;
    bool owns_replicas; /* which no replica set has: closing frees them */
    int32_t reserved_replicas;
    hx_task removal;
} hx_replica_request;

#define HX_REPLICA_HANDLER(...)                                                                                        \
    {                                                                                                                  \
        .steps = HX_STEPS(__VA_ARGS__), .state_bytes = sizeof(hx_replica_request), .close = hx_replica_request_close,  \
        .is_logged = true                                                                                              \
    }

static inline hx_operation *hx_operation_of(const hx_request *request) {
    return &((hx_replica_request *)request->state)->op;
}

/* The number of doubles in one replica's positions. */
size_t hx_operation_vector_count(const hx_operation *op);

/* ---- Steps ---- */

/* Finds `replicas`, and waits for their turn. */
hx_status hx_take_turn(hx_request *request, hx_error *error);

/* Allocates the operation's room to work in, and waits while the worker carries it out. */
hx_status hx_perform(hx_request *request, hx_error *error);
hx_status hx_check_performance(hx_request *request, hx_error *error);

void hx_replica_request_close(hx_request *request);

/* Logs where an activity worked and for how long, and gives its outcome. */
hx_status hx_request_account(hx_request *request, const hx_replica_set *replica_set, const hx_activity *activity,
                             hx_error *error);

/* Steps of the `step` request that other requests share, in handle_dynamics.c. */
hx_status hx_plan_steps(hx_request *request, hx_error *error);
hx_status hx_put_matrix(hx_request *request, hx_error *error);

/* ---- For planning ---- */

/* Finds `ladder`, which becomes the operation's `asked`. */
hx_status hx_find_asked_ladder(hx_request *request, hx_error *error);

/* Reads `states` of the asked ladder into the operation, if given. `count` is how many there must be; 0: any. */
hx_status hx_read_states(hx_request *request, int32_t count, hx_error *error);

/* Refuses a request whose reply would have more than a message holds. */
hx_status hx_check_reply_numbers(const hx_request *request, double numbers, hx_error *error);

/* ---- For replies ---- */

/* Writes one field of each entry of an array of structs. */
void hx_put_column(hx_writer *writer, const char *key, const void *first, size_t size, size_t stride, int32_t count);
#define HX_PUT_COLUMN(writer, key, array, field, count)                                                                \
    hx_put_column(writer, key, &(array)[0].field, sizeof(array)[0].field, sizeof(array)[0], count)

void hx_put_doubles(hx_writer *writer, const char *key, const double *values, size_t count);

/* Steps, kinetic energies and volumes. */
void hx_put_reports(hx_writer *writer, const hx_operation *op);
void hx_put_replica_states(hx_writer *writer, const hx_operation *op);

#endif
