/* A replica set is a ladder that a client drives, with its replicas. The protocol calls it a ladder. */
#ifndef HX_REPLICAS_REPLICA_SET_H
#define HX_REPLICAS_REPLICA_SET_H

#include "model/derivatives.h"
#include "model/ladder.h"
#include "service/systems.h"

typedef struct hx_replica_set hx_replica_set;

typedef struct hx_replica {
    int64_t id;
    hx_replica_set *replica_set;
    atomic_bool withdrawn;

    /* Only the loop uses these. */
    uint64_t mark;
    TAILQ_ENTRY(hx_replica) listed;

    /* Only the request that has the replica's turn uses these. */
    int32_t state;
    hx_dynamics dynamics;
    hx_replica_report report; /* the latest */
    int32_t move_calls;       /* of moves that take no steps, which it has had at the step count move_step */
    int64_t move_step;

    /* Only the worker's thread uses these. */
    hx_replica_id engine_id;
    void *snapshot; /* while the replica set is on the host */
    LIST_ENTRY(hx_replica) allocated;
} hx_replica;

/* What du/dp needs for a ladder's states. The loop counts its references. */
typedef struct {
    int references;
    uint64_t wanted; /* a hash of the parameters */
    hx_derivatives *derivatives;
    hx_charge charge;
} hx_shared_derivatives;

void hx_shared_derivatives_release(hx_shared_derivatives *shared);

struct hx_replica_set {
    int64_t id;
    hx_user *owner;
    hx_loaded_system *loaded;
    int device_index;
    hx_resident *resident;
    hx_ladder ladder;
    atomic_bool withdrawn;

    /* Only the loop uses these. */
    int references;
    hx_charge charge; /* for its states */
    int32_t replica_count;
    double last_used;
    uint64_t marks;
    int64_t exchanges;
    hx_shared_derivatives *derivatives; /* the last that were asked for, or NULL */
    TAILQ_HEAD(, hx_replica) replicas;
    TAILQ_HEAD(, hx_claim) claims;
    TAILQ_ENTRY(hx_replica_set) link;
    hx_task disposal;

    _Atomic int64_t replica_host_bytes; /* what each replica is charged, once one has been allocated */

    /* Only the worker's thread uses these. */
    hx_charge replica_charge;
    hx_evictable evictable;
    LIST_HEAD(, hx_replica) allocated;
    hx_state_id state_ids[];
};

/* Takes the ladder, and gives the caller a reference. Nobody can name the replica set until it is published. */
hx_status hx_replica_set_create(hx_user *owner, hx_loaded_system *loaded, int device_index, hx_precision precision,
                                hx_ladder *ladder, hx_replica_set **replica_set, hx_error *error);
hx_status hx_replica_set_publish(hx_replica_set *replica_set, hx_error *error);

/* Gives the caller a reference. Here and in hx_replica_find, a NULL user finds anyone's. */
hx_status hx_replica_set_find(hx_service *service, const hx_user *user, int64_t id, hx_replica_set **replica_set,
                              hx_error *error);
void hx_replica_set_release(hx_replica_set *replica_set);

const char *hx_replica_set_device(const hx_replica_set *replica_set);

/* The host memory that the set's states and replicas are charged. */
int64_t hx_replica_set_host_bytes(const hx_replica_set *replica_set);

/* The time since a request last used the set. */
double hx_replica_set_idle_seconds(const hx_replica_set *replica_set);

/* Charges new derivatives to its owner, and keeps a reference to them in place of the last. */
hx_status hx_replica_set_keep_derivatives(hx_replica_set *replica_set, hx_shared_derivatives *shared, hx_error *error);

/* Submits an activity that needs the set on the device, and whose time is charged to the set's owner. */
void hx_replica_set_submit(hx_replica_set *replica_set, hx_activity *activity);

/* Takes back the ids of the set and its replicas, and cancels their steps. The set is freed with its last reference. */
void hx_replica_set_withdraw(hx_replica_set *replica_set);

hx_status hx_replica_find(hx_service *service, const hx_user *user, int64_t id, hx_replica **replica, hx_error *error);

/* Lets the owner name a replica that the worker has added. */
hx_status hx_replica_publish(hx_replica *replica, hx_error *error);
void hx_replica_withdraw(hx_replica *replica);

/* On the worker's thread. The first adds all the replicas to the context, or none. The second takes them out of the
 * replica set, after which the caller frees them. */
hx_status hx_replica_set_add_replicas(hx_replica_set *replica_set, hx_replica *const *replicas, int32_t count,
                                      hx_error *error);
void hx_replica_set_remove_replicas(hx_replica_set *replica_set, hx_replica *const *replicas, int32_t count);

#endif
