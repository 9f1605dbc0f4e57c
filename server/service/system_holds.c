#include "service/system_holds.h"

#include "base/build.h"

#include <stdlib.h>
#include <string.h>

/* ---- Charges ---- */

typedef struct hx_system_charge {
    const hx_loaded_system *loaded;
    int references;
    hx_charge charge;
    LIST_ENTRY(hx_system_charge) link;
} hx_system_charge;

static double system_bytes(const hx_loaded_system *loaded) {
    return (double)hx_arena_bytes(loaded->system->arena) + (loaded->origin ? 0 : (double)loaded->xml_size);
}

static hx_system_charge *find_charge(const hx_user *user, const hx_loaded_system *loaded) {
    hx_system_charge *paid = NULL;
    LIST_FOREACH(paid, &user->system_charges, link)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that LIST_REMOVE updates the list's head. */
        if (paid->loaded == loaded)
            break;
    return paid;
}

static double charged_for_systems(const hx_user *user) {
    double bytes = 0;
    const hx_system_charge *paid = NULL;
    LIST_FOREACH(paid, &user->system_charges, link)
        bytes += (double)paid->charge.bytes;
    return bytes;
}

/* A System that is only held can be loaded again, so holds do not crowd out work. The newest always stays. */
static void drop_old_holds(hx_user *user) {
    while (user->used.systems > 1 && charged_for_systems(user) > (double)user->budget.limit / 4)
        hx_user_drop_systems(user, user->used.systems - 1);
}

static hx_status charge_one(hx_user *user, const hx_loaded_system *loaded, hx_error *error) {
    hx_system_charge *paid = find_charge(user, loaded);
    if (paid) {
        paid->references++;
        return HX_OK;
    }
    paid = calloc(1, sizeof *paid);
    if (!paid)
        return error ? hx_fail(error, HX_OUT_OF_MEMORY, "no memory to keep the system") : HX_OUT_OF_MEMORY;
    drop_old_holds(user);
    if (!error) {
        hx_charge_force(&paid->charge, &user->budget, system_bytes(loaded));
    } else if (hx_charge_add(&paid->charge, &user->budget, system_bytes(loaded), "the System", error) != HX_OK) {
        free(paid);
        return error->status;
    }
    paid->loaded = loaded;
    paid->references = 1;
    LIST_INSERT_HEAD(&user->system_charges, paid, link);
    return HX_OK;
}

static void release_one(hx_user *user, const hx_loaded_system *loaded) {
    hx_system_charge *paid = find_charge(user, loaded);
    if (!paid || --paid->references > 0)
        return;
    hx_charge_release(&paid->charge);
    LIST_REMOVE(paid, link);
    free(paid);
}

hx_status hx_user_charge_system(hx_user *user, const hx_loaded_system *loaded, hx_error *error) {
    if (loaded->origin)
        HX_TRY(charge_one(user, loaded->origin, error));
    const hx_status status = charge_one(user, loaded, error);
    if (status != HX_OK)
        release_one(user, loaded->origin);
    return status;
}

void hx_user_release_system(hx_user *user, const hx_loaded_system *loaded) {
    if (!loaded)
        return;
    release_one(user, loaded->origin);
    release_one(user, loaded);
}

/* ---- Holds ---- */

/* Finding a hold makes it the most recently used. */
static hx_system_hold *find_hold(hx_user *user, const char *hash) {
    hx_system_hold *hold = NULL;
    TAILQ_FOREACH(hold, &user->systems, link) {
        if (strcmp(hold->loaded->hash, hash) == 0) {
            TAILQ_REMOVE(&user->systems, hold, link);
            TAILQ_INSERT_TAIL(&user->systems, hold, link);
            break;
        }
    }
    return hold;
}

static void drop_hold(hx_user *user, hx_system_hold *hold) {
    hx_user_release_system(user, hold->variant);
    hx_user_release_system(user, hold->loaded);
    TAILQ_REMOVE(&user->systems, hold, link);
    user->used.systems--;
    hx_system_release(hold->variant);
    hx_system_release(hold->loaded);
    free(hold);
}

hx_status hx_user_hold_system(hx_user *user, hx_loaded_system *loaded, hx_error *error) {
    if (find_hold(user, loaded->hash))
        return HX_OK;
    HX_TRY(hx_user_charge_system(user, loaded, error));
    hx_system_hold *hold = malloc(sizeof *hold);
    if (!hold) {
        hx_user_release_system(user, loaded);
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory to keep the system");
    }
    *hold = (hx_system_hold){.loaded = loaded};
    loaded->references++;
    TAILQ_INSERT_TAIL(&user->systems, hold, link);
    user->used.systems++;
    hx_user_drop_systems(user, loaded->service->config->limits.systems);
    return HX_OK;
}

hx_status hx_user_find_system(hx_user *user, const char *hash, hx_loaded_system **loaded, hx_error *error) {
    const hx_system_hold *hold = find_hold(user, hash);
    if (!hold)
        return hx_fail_field(error, HX_NOT_FOUND, "system", "'%s' is not loaded; send its XML with load_system", hash);
    *loaded = hold->loaded;
    hold->loaded->references++;
    return HX_OK;
}

void hx_user_keep_variant(hx_user *user, hx_loaded_system *loaded) {
    if (!loaded->origin || hx_user_charge_system(user, loaded, NULL) != HX_OK)
        return;
    hx_system_hold *hold = find_hold(user, loaded->hash); /* only now, since the charge may have dropped it */
    hx_user_release_system(user, hold ? hold->variant : loaded);
    if (!hold)
        return;
    loaded->references++;
    hx_system_release(hold->variant);
    hold->variant = loaded;
}

void hx_user_drop_system(hx_user *user, const hx_loaded_system *loaded) {
    hx_system_hold *hold = find_hold(user, loaded->hash);
    if (hold)
        drop_hold(user, hold);
}

void hx_user_drop_systems(hx_user *user, int64_t keep) {
    for (hx_system_hold *hold = TAILQ_FIRST(&user->systems), *next; user->used.systems > keep; hold = next) {
        next = TAILQ_NEXT(hold, link);
        drop_hold(user, hold);
    }
}
