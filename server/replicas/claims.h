/* Requests that name the same replicas take turns, in the order in which they came. On the loop. */
#ifndef HX_REPLICAS_CLAIMS_H
#define HX_REPLICAS_CLAIMS_H

#include "replicas/replica_set.h"

/* A request's place in line for some replicas. Its turn comes when no earlier claim has any of them. */
typedef struct hx_claim {
    hx_replica **replicas;
    int32_t count;
    hx_task *on_turn; /* deferred, if the turn does not come at once */
    bool has_turn;
    TAILQ_ENTRY(hx_claim) link;
} hx_claim;

/* Puts the claim in line. Says whether its turn has come already. */
bool hx_claim_enqueue(hx_replica_set *replica_set, hx_claim *claim);
void hx_claim_give_up(hx_replica_set *replica_set, hx_claim *claim);

/* Calls `on_turn` of a claim that still waits, so that it can be given up. Says whether it did. */
bool hx_claim_cut_short(hx_service *service, hx_claim *claim);

#endif
