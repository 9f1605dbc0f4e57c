#include "service/budget.h"

#include <inttypes.h>
#include <math.h>

/* A user may have this part of their limit whatever the others hold, so that a few cannot lock out the rest. */
static const double guaranteed_part = 1.0 / 16;
static const double background_part = 0.75;

/* A size past any host's memory, yet small enough that many can be added without overflow. */
static int64_t whole_bytes(double bytes) {
    return (int64_t)fmin(ceil(bytes), 0x1p50);
}

static void change(hx_charge *charge, int64_t bytes) {
    charge->bytes += bytes;
    charge->budget->bytes += bytes;
    charge->budget->total->bytes += bytes;
}

hx_status hx_budget_check_size(const hx_budget *budget, double bytes, const char *what, hx_error *error) {
    if (bytes <= (double)budget->limit)
        return HX_OK;
    return hx_fail(error, HX_LIMIT_EXCEEDED,
                   "%s needs %.0f bytes of the host's memory, past the server's limit host_bytes = %" PRId64, what,
                   bytes, budget->limit);
}

static hx_status refuse_own(const hx_budget *budget, double bytes, const char *what, hx_error *error) {
    return hx_fail(error, HX_LIMIT_EXCEEDED,
                   "%s needs %.0f bytes of the host's memory beside the %" PRId64
                   " that you hold, past the server's limit host_bytes = %" PRId64
                   "; free some ladders or replicas, or wait for your other work to end",
                   what, bytes, (int64_t)budget->bytes, budget->limit);
}

hx_status hx_charge_add(hx_charge *charge, hx_budget *budget, double bytes, const char *what, hx_error *error) {
    const int64_t amount = whole_bytes(bytes);
    HX_TRY(hx_budget_check_size(budget, bytes, what, error));
    /* Added first, so that two threads cannot both take the last of it. */
    hx_charge_force(charge, budget, bytes);
    const bool is_past_own = hx_budget_is_overdrawn(budget);
    const bool is_past_total =
        hx_budget_is_overdrawn(budget->total) && (double)budget->bytes > guaranteed_part * (double)budget->limit;
    if (amount == 0 || !(is_past_own || is_past_total))
        return HX_OK;
    change(charge, -amount);
    if (is_past_own)
        return refuse_own(budget, bytes, what, error);
    return hx_fail(error, HX_LIMIT_EXCEEDED,
                   "%s needs %.0f bytes of the host's memory beside the %" PRId64
                   " that all users hold, past the server's limit total_host_bytes = %" PRId64 "; try again later",
                   what, bytes, (int64_t)budget->total->bytes, budget->total->limit);
}

void hx_charge_force(hx_charge *charge, hx_budget *budget, double bytes) {
    charge->budget = budget;
    change(charge, whole_bytes(bytes));
}

void hx_charge_shrink(hx_charge *charge, double bytes) {
    if (charge->bytes > whole_bytes(bytes))
        change(charge, whole_bytes(bytes) - charge->bytes);
}

void hx_charge_release(hx_charge *charge) {
    hx_charge_shrink(charge, 0);
}

bool hx_budget_can_spare(const hx_budget *budget, double bytes) {
    return (double)budget->bytes + bytes <= background_part * (double)budget->limit &&
           (double)budget->total->bytes + bytes <= background_part * (double)budget->total->limit;
}
