/* Makes the CPU engine, which works at once, look like a GPU: an output holds rubbish from the call that queues it
 * until a later mark is reached, and polling reaches marks only slowly. The linker's --wrap puts these before the
 * engine. */
#include "late_outputs.h"
#include "check.h"
#include "engine/flip.h"
#include "engine/local.h"
#include "engine/matrix.h"
#include "engine/switching.h"
#include "engine/water.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_OUTPUTS = 8192 };

static struct {
    struct {
        void *place, *bytes;
        size_t size;
        hx_mark mark;
    } outputs[MOST_OUTPUTS];
    int first, end;
    hx_mark made, reached;
    unsigned polls;
    int32_t atom_count;
} queue;

void late_outputs_begin(int32_t atom_count) {
    queue.atom_count = atom_count;
}

int late_outputs_pending(void) {
    return queue.end - queue.first;
}

static void delay(void *place, size_t size) {
    assert_true(queue.end - queue.first < MOST_OUTPUTS);
    const int slot = queue.end++ % MOST_OUTPUTS;
    queue.outputs[slot].place = place;
    queue.outputs[slot].bytes = memcpy(malloc(size), place, size);
    queue.outputs[slot].size = size;
    queue.outputs[slot].mark = queue.made + 1;
    memset(place, 0xFF, size);
}

static void reach(hx_mark mark) {
    for (; queue.first < queue.end && queue.outputs[queue.first % MOST_OUTPUTS].mark <= mark; queue.first++) {
        const int slot = queue.first % MOST_OUTPUTS;
        memcpy(queue.outputs[slot].place, queue.outputs[slot].bytes, queue.outputs[slot].size);
        free(queue.outputs[slot].bytes);
    }
    queue.reached = mark > queue.reached ? mark : queue.reached;
}

#define WRAP(name, ...)                                                                                                \
    hx_status __real_hx_context_##name(UNUSED hx_context *context, __VA_ARGS__);                                       \
    hx_status __wrap_hx_context_##name(UNUSED hx_context *context, __VA_ARGS__)
#define UNUSED __attribute__((unused))

WRAP(mark, hx_mark *mark, UNUSED hx_error *error) {
    *mark = ++queue.made;
    return HX_OK;
}

WRAP(poll, hx_mark mark, bool *reached, UNUSED hx_error *error) {
    if (++queue.polls % 5 == 0 && queue.reached < queue.made)
        reach(queue.reached + 1);
    *reached = mark <= queue.reached;
    return HX_OK;
}

WRAP(wait, hx_mark mark, UNUSED hx_error *error) {
    reach(mark);
    return HX_OK;
}

WRAP(finish, UNUSED hx_error *error) {
    reach(++queue.made);
    return HX_OK;
}

WRAP(read, hx_replica_id id, hx_replica_data *data, hx_error *error) {
    HX_TRY(__real_hx_context_read(context, id, data, error));
    delay(data->positions, queue.atom_count * sizeof(double[3]));
    delay(data->velocities, queue.atom_count * sizeof(double[3]));
    delay(&data->box, sizeof data->box);
    delay(&data->step, sizeof data->step);
    return HX_OK;
}

WRAP(save, hx_replica_id id, void *snapshot, hx_error *error) {
    HX_TRY(__real_hx_context_save(context, id, snapshot, error));
    delay(snapshot, hx_context_describe(context).snapshot_bytes);
    return HX_OK;
}

WRAP(report, const hx_replica_id *replicas, int32_t count, hx_replica_report *reports, hx_error *error) {
    HX_TRY(__real_hx_context_report(context, replicas, count, reports, error));
    delay(reports, count * sizeof *reports);
    return HX_OK;
}

WRAP(energy_rows, const hx_energy_row *rows, int32_t count, hx_error *error) {
    HX_TRY(__real_hx_context_energy_rows(context, rows, count, error));
    for (int32_t i = 0; i < count; i++)
        delay(rows[i].energies, rows[i].state_count * sizeof(double));
    return HX_OK;
}

WRAP(read_work, const hx_replica_id *replicas, int32_t count, double *work, hx_error *error) {
    HX_TRY(__real_hx_context_read_work(context, replicas, count, work, error));
    delay(work, count * sizeof *work);
    return HX_OK;
}

WRAP(step_local, const hx_replica_id *replicas, int32_t count, const hx_local_move *move, int32_t *free_counts,
     hx_error *error) {
    HX_TRY(__real_hx_context_step_local(context, replicas, count, move, free_counts, error));
    delay(free_counts, count * sizeof *free_counts);
    return HX_OK;
}

WRAP(exchange_water, const hx_replica_id *replicas, int32_t count, const hx_water_chain *chain, const int32_t *numbers,
     hx_water_outcome *outcomes, hx_error *error) {
    HX_TRY(__real_hx_context_exchange_water(context, replicas, count, chain, numbers, outcomes, error));
    delay(outcomes, count * sizeof *outcomes);
    return HX_OK;
}

WRAP(flip, const hx_replica_id *replicas, int32_t count, const hx_flip *ring, int32_t number, int32_t *accepted,
     hx_error *error) {
    HX_TRY(__real_hx_context_flip(context, replicas, count, ring, number, accepted, error));
    delay(accepted, count * sizeof *accepted);
    return HX_OK;
}
