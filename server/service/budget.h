/* Each user's share of the host's memory. Whatever grows with a user's input is charged before it is allocated. Any
 * thread may call these; a charge belongs to one thread at a time. */
#ifndef HX_SERVICE_BUDGET_H
#define HX_SERVICE_BUDGET_H

#include "base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct hx_budget {
    _Atomic int64_t bytes; /* that are charged */
    int64_t limit;
    struct hx_budget *total; /* of all users; NULL in that one itself */
} hx_budget;

/* All zero is an empty one. */
typedef struct {
    hx_budget *budget;
    int64_t bytes;
} hx_charge;

/* Refuses what the budget could not hold even if it were empty. */
hx_status hx_budget_check_size(const hx_budget *budget, double bytes, const char *what, hx_error *error);

/* Adds to the charge, or refuses with HX_LIMIT_EXCEEDED and leaves it as it was. `what` is the subject of the
 * message: "the ladder". A charge is always to the same budget. */
hx_status hx_charge_add(hx_charge *charge, hx_budget *budget, double bytes, const char *what, hx_error *error);

/* Adds even past the limit: for memory that is taken already, or that was promised. */
void hx_charge_force(hx_charge *charge, hx_budget *budget, double bytes);

/* Gives back all but so many bytes. */
void hx_charge_shrink(hx_charge *charge, double bytes);

/* Gives back everything. Doing so twice is harmless. */
void hx_charge_release(hx_charge *charge);

/* For work that can wait, such as a queued job: whether it would leave a quarter of the budget for requests. */
bool hx_budget_can_spare(const hx_budget *budget, double bytes);

static inline bool hx_budget_is_overdrawn(const hx_budget *budget) {
    return budget->bytes > budget->limit;
}

#endif
