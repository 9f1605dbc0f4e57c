#include "service/footprint.h"

#include "model/motions/bias.h"

#include <math.h>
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
    return VECTORS * (double)(record->replicas + record->hidden_replicas) * (double)record->atoms * sizeof(double[3]);
}

/* At least a checkpoint's bytes, since one is written with each batch of samples. */
double hx_run_gathering_bytes(const hx_job_record *record) {
    return fmax(32 << 20, checkpoint_bytes(record));
}

double hx_run_bytes(const hx_job_record *record) {
    enum { GATHERINGS = 2 }; /* one is being stored, and the next has begun */
    const double sample_bytes = (double)record->sample_bytes;
    const double gathered_bytes =
        fmin((double)record->iterations * sample_bytes, GATHERINGS * (hx_run_gathering_bytes(record) + sample_bytes));
    const double walkers = (double)(record->replicas + record->hidden_replicas);
    const double matrix_bytes = walkers * (double)(record->state_count + record->hidden_replicas) * sizeof(double);
    /* A twin's biases: in use, as saved, and as packed. */
    const double bias_bytes = 3 * (double)record->hidden_replicas * HX_MOST_MOTIONS * sizeof(hx_curve);
    return checkpoint_bytes(record) + matrix_bytes + bias_bytes + gathered_bytes;
}

hx_status hx_run_check_bytes(const hx_user *user, const hx_job_record *record, const hx_system *system,
                             int32_t state_count, hx_error *error) {
    const double bytes = hx_run_bytes(record) + hx_ladder_bytes(system, state_count);
    return hx_budget_check_size(&user->budget, bytes, "the run", error);
}

bool hx_user_has_room_for_run(const hx_user *user, const hx_job_record *record) {
    const double bytes = hx_run_bytes(record);
    if (user->used.running_jobs > 0)
        return hx_budget_can_spare(&user->budget, bytes);
    /* A run that was accepted waits only for what its owner can free, even if the limit has been lowered since. */
    return (double)user->budget.bytes + bytes <= (double)user->budget.limit || TAILQ_EMPTY(&user->replica_sets);
}
