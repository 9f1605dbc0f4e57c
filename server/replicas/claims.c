#include "replicas/claims.h"

/* Grants each claim that shares no replica with an earlier one. `newest` gets no `on_turn` call. */
static void grant_turns(hx_replica_set *replica_set, const hx_claim *newest) {
    const uint64_t mark = ++replica_set->marks;
    hx_claim *claim = NULL;
    TAILQ_FOREACH(claim, &replica_set->claims, link) {
        bool is_free = !claim->has_turn;
        for (int32_t i = 0; is_free && i < claim->count; i++)
            is_free = claim->replicas[i]->mark != mark;
        for (int32_t i = 0; i < claim->count; i++)
            claim->replicas[i]->mark = mark;
        claim->has_turn |= is_free;
        if (is_free && claim != newest)
            hx_task_defer(&replica_set->loaded->service->completions, claim->on_turn);
    }
}

bool hx_claim_enqueue(hx_replica_set *replica_set, hx_claim *claim) {
    TAILQ_INSERT_TAIL(&replica_set->claims, claim, link);
    grant_turns(replica_set, claim);
    return claim->has_turn;
}

bool hx_claim_cut_short(hx_service *service, hx_claim *claim) {
    if (claim->has_turn)
        return false;
    claim->has_turn = true;
    hx_task_defer(&service->completions, claim->on_turn);
    return true;
}

void hx_claim_give_up(hx_replica_set *replica_set, hx_claim *claim) {
    TAILQ_REMOVE(&replica_set->claims, claim, link);
    grant_turns(replica_set, NULL);
}
