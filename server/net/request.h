/* A request, from its bytes to its reply. Its handler is a list of steps, each for a thread of one kind. They run in
 * order until one fails or the list ends; what they have written to `reply` is then sent, or else the error. */
#ifndef HX_NET_REQUEST_H
#define HX_NET_REQUEST_H

#include "inputs/inputs.h"
#include "net/server.h"
#include "proto/requests.h"
#include "replicas/claims.h"

typedef struct hx_request hx_request;

typedef enum { HX_ON_LOOP, HX_ON_HELPER, HX_ON_ANALYSIS_POOL, HX_ON_STORE } hx_thread_kind;

typedef struct {
    hx_thread_kind thread;
    hx_status (*run)(hx_request *, hx_error *);
    bool (*is_quick)(const hx_request *); /* if it says so, the step stays on the loop; may be NULL */
} hx_step;

typedef struct {
    const hx_step *steps; /* ends with a NULL `run` */
    size_t state_bytes;
    void (*close)(hx_request *); /* on the loop, however it ended; may be NULL */
    bool is_logged;
} hx_handler;

#define HX_STEPS(...) ((const hx_step[]){__VA_ARGS__, {0}})
#define HX_LOOP(run)                                                                                                   \
    { HX_ON_LOOP, run, NULL }
#define HX_HELPER(run)                                                                                                 \
    { HX_ON_HELPER, run, NULL }
#define HX_STORE(run)                                                                                                  \
    { HX_ON_STORE, run, NULL }
/* For work in proportion to the request's bytes and those that it has allocated. */
#define HX_HELPER_IF_LARGE(run)                                                                                        \
    { HX_ON_HELPER, run, hx_request_is_small }

struct hx_request {
    hx_server *server;
    hx_service *service;
    const hx_limits *limits;
    hx_user *user;
    hx_op op;
    const hx_value *fields;
    hx_inputs inputs;
    void *state; /* the handler's, zeroed */
    hx_writer reply;
    hx_request_record log;

    /* A step on the loop may set this, and must then see to it that `task.done` is called, on a later turn. */
    bool is_suspended;
    hx_task task;

    /* See in_flight.h. A long step on a helper should watch `is_stopped`, and fail with HX_CANCELLED. */
    atomic_bool is_stopped;
    const hx_user *stopped_by;
    hx_claim *claim;                   /* its place in line for replicas, or NULL */
    hx_activity *activity;             /* that it waits for, or NULL */
    const hx_replica_set *replica_set; /* of that activity, or NULL */
    int64_t serial;                    /* by which users name it */
    TAILQ_ENTRY(hx_request) link;

    const hx_step *step;
    hx_error error;
    hx_peer *peer;
    bool is_delimited;
    int64_t id;
    double received;
    zmq_msg_t frame;
    hx_message message;
    char *uploads[HX_INPUT_COUNT];
    struct hx_block *blocks;
    int64_t bytes;    /* that it holds */
    hx_charge charge; /* to its user's budget */
};

/* On the loop: zeroed memory that lasts as long as the request. If there is none, the step's error is set, and later
 * calls give NULL too: so end the step with hx_request_allocated. */
void *hx_request_allocate(hx_request *request, size_t count, size_t size);
#define HX_ALLOCATE(request, pointer, count)                                                                           \
    ((pointer) = hx_request_allocate(request, (size_t)(count), sizeof *(pointer)))

/* Frees all that hx_request_allocate gave, once the request has ended. */
void hx_request_free_blocks(hx_request *request);

static inline hx_status hx_request_allocated(const hx_request *request) {
    return request->error.status;
}

/* On the loop: counts memory that the request holds in another way against its user's limits. */
hx_status hx_request_reserve(hx_request *request, double bytes);

/* On the thread that has the request: charges its user's budget, until the request ends. The smallest requests and
 * free_replicas always pass, so that a user whose budget is spent can still free things. */
hx_status hx_request_charge(hx_request *request, double bytes, const char *what, hx_error *error);

/* A request of fewer bytes than this is handled on the loop, without a helper. */
enum { HX_SMALL_BYTES = 128 << 10 };

bool hx_request_is_small(const hx_request *request);

static inline const hx_value *hx_field_of(const hx_request *request, const char *name) {
    return hx_find(request->fields, name);
}

/* Refuses an entry of `fields` that is not one of these, which end with NULL. */
hx_status hx_request_check_fields(const hx_request *request, const char *const *known, hx_error *error);

/* Whether `fields` has this entry. */
bool hx_request_wants(const hx_request *request, const char *field);

typedef struct {
    int64_t start;
    int64_t count;
} hx_page;

/* The part of `total` that `start` and `count` ask for and that fits a reply; but one item, however large. */
hx_page hx_request_page(const hx_request *request, int64_t total, int64_t item_bytes);
void hx_put_page(hx_writer *reply, hx_page part, int64_t total);

/* An activity that a request waits for. */
typedef struct {
    hx_activity activity;
    hx_request *request;
} hx_probe;

/* Suspends the request until the worker knows whether it can ever hold so many replicas and states. */
void hx_request_probe(hx_request *request, hx_probe *probe, hx_resident *resident, int32_t replicas, int32_t states);

/* Gives the activity's outcome. */
hx_status hx_activity_outcome(const hx_activity *activity, hx_error *error);

#endif
