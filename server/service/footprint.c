#include "service/footprint.h"

#include "base/build.h"
#include "model/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

double hx_xml_parsing_bytes(size_t xml_size) {
    enum { BYTES_PER_XML_BYTE = 6 };
    return BYTES_PER_XML_BYTE * (double)xml_size;
}

double hx_ladder_bytes(const hx_system *system, int32_t state_count) {
    const double numbers = system->global_count + 2.0 * system->force_count + (double)system->varying_value_count;
    return state_count * (sizeof(hx_state) + numbers * sizeof(double));
}

double hx_ladder_text_bytes(const hx_system *system, int32_t state_count) {
    enum { BYTES_PER_STATE = 128, BYTES_BESIDE_NAME = 28 }; /* quotes, a colon, a comma and the longest number */
    double bytes = BYTES_PER_STATE;
    for (int i = 0; i < system->global_count; i++)
        bytes += (double)strlen(system->globals[i].name) + BYTES_BESIDE_NAME;
    return state_count * bytes;
}

/* ---- Runs ---- */

/* Positions and velocities: as saved, as packed, and in the engine's form with a minimisation's own vectors. */
static double checkpoint_bytes(const hx_job_record *record) {
    enum { VECTORS = 8 };
    return VECTORS * (double)record->replicas * (double)record->atoms * sizeof(double[3]);
}

/* No less than a checkpoint, which is written with them. */
double hx_run_gathering_bytes(const hx_job_record *record) {
    return fmax(32 << 20, checkpoint_bytes(record));
}

double hx_run_bytes(const hx_job_record *record) {
    enum { GATHERINGS = 2 }; /* one is being stored, and the next has begun */
    const double sample_bytes = (double)record->sample_bytes;
    const double gathered_bytes =
        fmin((double)record->iterations * sample_bytes, GATHERINGS * (hx_run_gathering_bytes(record) + sample_bytes));
    const double matrix_bytes = (double)record->replicas * (double)record->state_count * sizeof(double);
    return checkpoint_bytes(record) + matrix_bytes + gathered_bytes;
}

hx_status hx_run_check_bytes(const hx_user *user, const hx_job_record *record, const hx_system *system,
                             hx_error *error) {
    const double bytes = hx_run_bytes(record) + hx_ladder_bytes(system, (int32_t)record->state_count);
    return hx_budget_check_size(&user->budget, bytes, "the run", error);
}

bool hx_user_has_room_for_run(const hx_user *user, const hx_job_record *record) {
    const double bytes = hx_run_bytes(record);
    if (user->used.running_jobs > 0)
        return hx_budget_can_spare(&user->budget, bytes);
    /* A run that was accepted waits only for what its owner can free, even if the limit has been lowered since. */
    return (double)user->budget.bytes + bytes <= (double)user->budget.limit || TAILQ_EMPTY(&user->replica_sets);
}

/* ---- Systems ---- */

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
