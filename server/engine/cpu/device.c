/* The CPU engine's device, and the contexts, states and replicas that it keeps. */
#include "engine/cpu/calls.h"
#include "engine/cpu/context.h"
#include "engine/cpu/forces/virtual_sites.h"
#include "engine/cpu/methods/methods.h"
#include "engine/cpu/methods/switching.h"
#include "engine/cpu/vector_isa.h"

#include <gnu/libc-version.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static hx_status out_of_memory(hx_error *error) {
    return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
}

/* False if the host is out of memory. */
static bool take_slot(hx_cpu_slots *slots, void *item, int32_t *id) {
    if (slots->count == slots->capacity) {
        const int32_t capacity = 2 * slots->capacity + 16;
        void **items = reallocarray(slots->items, capacity, sizeof *items);
        if (!items)
            return false;
        memset(items + slots->capacity, 0, (size_t)(capacity - slots->capacity) * sizeof *items);
        slots->items = items;
        slots->capacity = capacity;
    }
    while (slots->items[slots->first_free])
        slots->first_free++;
    *id = slots->first_free;
    slots->items[*id] = item;
    slots->count++;
    return true;
}

static void free_slot(hx_cpu_slots *slots, int32_t id) {
    slots->items[id] = NULL;
    slots->count--;
    if (id < slots->first_free)
        slots->first_free = id;
}

static hx_cpu_context *cpu_of(hx_context *context) {
    return (hx_cpu_context *)context;
}

static hx_cpu_replica *replica_of(hx_context *context, hx_replica_id id) {
    return cpu_of(context)->replicas.items[id];
}

static size_t vector_bytes(const hx_context *context) {
    return (size_t)((const hx_cpu_context *)context)->system->atom_count * sizeof(real3);
}

static size_t frame_bytes(const hx_context *context) {
    return sizeof(hx_cpu_frame) + 2 * vector_bytes(context);
}

/* ---- Contexts ---- */

static hx_status open_context(hx_device *device, const hx_system *system, const hx_context_options *options,
                              hx_context **context, hx_error *error) {
    if (options->precision != HX_PRECISION_DOUBLE)
        return hx_fail(error, HX_NO_DEVICE, "the cpu device has no mixed precision: ask for double, or for a GPU");
    if (options->path == HX_STEP_GRAPHS || options->path == HX_STEP_SINGLE_LAUNCH)
        return hx_fail(error, HX_UNSUPPORTED, "the cpu device has neither graphs nor a single launch");
    hx_cpu_device *host = (hx_cpu_device *)device;
    hx_cpu_context *cpu = calloc(1, sizeof *cpu + (size_t)host->thread_count * sizeof(hx_cpu_workspace));
    if (!cpu)
        return out_of_memory(error);
    cpu->base.backend = device->backend;
    cpu->device = host;
    cpu->system = system;
    if (hx_cpu_add_workspace(cpu, error) != HX_OK) {
        free(cpu);
        return error->status;
    }
    *context = &cpu->base;
    return HX_OK;
}

static void free_replica(hx_cpu_replica *replica) {
    if (!replica)
        return;
    free(replica->frame);
    free(replica->schedule);
    free(replica);
}

static void close_context(hx_context *context) {
    hx_cpu_context *cpu = cpu_of(context);
    for (int32_t id = 0; id < cpu->replicas.capacity; id++)
        free_replica(cpu->replicas.items[id]);
    for (int i = 0; i < cpu->workspace_count; i++)
        hx_cpu_workspace_close(&cpu->workspaces[i]);
    free(cpu->replicas.items);
    free(cpu->states.items);
    free(cpu);
}

static hx_context_info describe(const hx_context *context) {
    const hx_cpu_context *cpu = (const hx_cpu_context *)context;
    const uint64_t workspace_bytes = hx_arena_bytes(cpu->workspaces[0].arena);
    const uint64_t own_bytes = sizeof(hx_cpu_replica) + frame_bytes(context);
    /* There is a workspace for each replica, up to the threads. Either bound is safe; the first suits small Systems. */
    const uint64_t all_workspaces = cpu->device->thread_count * workspace_bytes;
    const bool small = all_workspaces < cpu->device->base.info.memory_bytes / 64;
    hx_context_info info = {
        .fixed_bytes = small ? all_workspaces : workspace_bytes,
        .replica_bytes = small ? own_bytes : own_bytes + workspace_bytes,
        .state_bytes = sizeof(void *),
        .snapshot_bytes = frame_bytes(context),
        .step_quantum = 1,
    };
    info.bytes_in_use =
        cpu->workspace_count * workspace_bytes + cpu->replicas.count * own_bytes + cpu->states.count * info.state_bytes;
    snprintf(info.snapshot_tag, sizeof info.snapshot_tag, "cpu %.16s %s, %d-bit vectors, libc %.16s, %.48s",
             HREX_VERSION, HX_CPU_CODE, hx_vector_bits(), gnu_get_libc_version(), __VERSION__);
    return info;
}

static hx_status make_mark(hx_context *context, hx_mark *mark, hx_error *error) {
    (void)context, (void)error;
    *mark = 0;
    return HX_OK;
}

static hx_status wait_for_mark(hx_context *context, hx_mark mark, hx_error *error) {
    (void)context, (void)mark, (void)error;
    return HX_OK;
}

static hx_status poll_mark(hx_context *context, hx_mark mark, bool *reached, hx_error *error) {
    *reached = true;
    return wait_for_mark(context, mark, error);
}

/* ---- States and replicas ---- */

static hx_status add_state(hx_context *context, const hx_state *state, hx_state_id *id, hx_error *error) {
    return take_slot(&cpu_of(context)->states, (void *)state, id) ? HX_OK : out_of_memory(error);
}

static void remove_state(hx_context *context, hx_state_id id) {
    free_slot(&cpu_of(context)->states, id);
}

static hx_status add_replica(hx_context *context, hx_state_id state, const hx_dynamics *dynamics, hx_replica_id *id,
                             hx_error *error) {
    hx_cpu_context *cpu = cpu_of(context);
    if (cpu->workspace_count <= cpu->replicas.count && cpu->workspace_count < cpu->device->thread_count)
        HX_TRY(hx_cpu_add_workspace(cpu, error));
    hx_cpu_replica *replica = calloc(1, sizeof *replica);
    if (replica)
        replica->frame = calloc(1, frame_bytes(context));
    if (!replica || !replica->frame || !take_slot(&cpu->replicas, replica, id)) {
        free_replica(replica);
        return out_of_memory(error);
    }
    replica->state = cpu->states.items[state];
    replica->dynamics = *dynamics;
    replica->positions = replica->frame->vectors;
    replica->velocities = replica->frame->vectors + cpu->system->atom_count;
    return HX_OK;
}

static void remove_replica(hx_context *context, hx_replica_id id) {
    free_replica(replica_of(context, id));
    free_slot(&cpu_of(context)->replicas, id);
}

static hx_status set_dynamics(hx_context *context, hx_replica_id id, const hx_dynamics *dynamics, hx_error *error) {
    (void)error;
    replica_of(context, id)->dynamics = *dynamics;
    return HX_OK;
}

static hx_status write_replica(hx_context *context, hx_replica_id id, const hx_replica_data *data, hx_error *error) {
    (void)error;
    const hx_system *system = cpu_of(context)->system;
    hx_cpu_replica *replica = replica_of(context, id);
    *replica->frame = (hx_cpu_frame){data->box, data->step, data->barostat, .fire = {.done = true}};
    memcpy(replica->positions, data->positions, vector_bytes(context));
    hx_cpu_place_sites(system, replica->positions);
    for (int32_t atom = 0; atom < system->atom_count; atom++) {
        const double *v = data->velocities && system->masses[atom] > 0 ? data->velocities + 3 * (size_t)atom : NULL;
        replica->velocities[atom] = v ? hx_real3(v[0], v[1], v[2]) : hx_real3(0, 0, 0);
    }
    hx_cpu_fault(replica, HX_OK, -1);
    return HX_OK;
}

static hx_status read_replica(hx_context *context, hx_replica_id id, hx_replica_data *data, hx_error *error) {
    (void)error;
    const hx_cpu_replica *replica = replica_of(context, id);
    if (data->positions)
        memcpy(data->positions, replica->positions, vector_bytes(context));
    if (data->velocities)
        memcpy(data->velocities, replica->velocities, vector_bytes(context));
    data->box = replica->frame->box;
    data->step = replica->frame->step;
    data->barostat = replica->frame->barostat;
    return HX_OK;
}

static hx_status save(hx_context *context, hx_replica_id id, void *snapshot, hx_error *error) {
    (void)error;
    memcpy(snapshot, replica_of(context, id)->frame, frame_bytes(context));
    return HX_OK;
}

static hx_status restore(hx_context *context, hx_replica_id id, const void *snapshot, hx_error *error) {
    (void)error;
    memcpy(replica_of(context, id)->frame, snapshot, frame_bytes(context));
    hx_cpu_fault(replica_of(context, id), HX_OK, -1);
    return HX_OK;
}

static hx_status assign(hx_context *context, const hx_replica_id *replicas, const hx_state_id *states, int32_t count,
                        hx_error *error) {
    (void)error;
    for (int32_t i = 0; i < count; i++) {
        hx_cpu_replica *replica = replica_of(context, replicas[i]);
        const hx_state *state = cpu_of(context)->states.items[states[i]];
        const double factor = sqrt(state->temperature / replica->state->temperature);
        for (int32_t atom = 0; factor != 1 && isfinite(factor) && atom < state->system->atom_count; atom++)
            replica->velocities[atom] = hx_scale(replica->velocities[atom], factor);
        replica->state = state;
    }
    return HX_OK;
}

static hx_status report(hx_context *context, const hx_replica_id *replicas, int32_t count, hx_replica_report *reports,
                        hx_error *error) {
    (void)error;
    const hx_system *system = cpu_of(context)->system;
    for (int32_t i = 0; i < count; i++) {
        const hx_cpu_replica *replica = replica_of(context, replicas[i]);
        double kinetic_energy = 0;
        for (int32_t atom = 0; atom < system->atom_count; atom++)
            kinetic_energy += system->masses[atom] * hx_norm2(replica->velocities[atom]) / 2;
        reports[i] =
            (hx_replica_report){replica->fault, hx_cpu_blamed_atom(system, replica), replica->frame->step,
                                kinetic_energy, system->periodic ? hx_cpu_box_volume(&replica->frame->box) : 0};
    }
    return HX_OK;
}

/* ---- The device ---- */

static void close_device(hx_device *device) {
    hx_parallel_pool_close(((hx_cpu_device *)device)->pool);
    free(device);
}

static const hx_backend backend = {
    .close_device = close_device,
    .open = open_context,
    .close = close_context,
    .describe = describe,
    .mark = make_mark,
    .poll = poll_mark,
    .wait = wait_for_mark,
    .add_state = add_state,
    .remove_state = remove_state,
    .add_replica = add_replica,
    .remove_replica = remove_replica,
    .set_dynamics = set_dynamics,
    .write = write_replica,
    .read = read_replica,
    .save = save,
    .restore = restore,
    .assign = assign,
    .constrain = hx_cpu_call_constrain,
    .report = report,
    .step = hx_cpu_call_step,
    .step_local = hx_cpu_call_step_local,
    .exchange_water = hx_cpu_call_exchange_water,
    .flip = hx_cpu_call_flip,
    .set_schedule = hx_cpu_set_schedule,
    .read_work = hx_cpu_read_work,
    .minimize_begin = hx_cpu_call_minimize_begin,
    .minimize = hx_cpu_call_minimize,
    .evaluate = hx_cpu_call_evaluate,
    .neighbours = hx_cpu_neighbours,
    .energy_rows = hx_cpu_call_energy_rows,
    .evaluate_frames = hx_cpu_evaluate_frames,
    .frames_at_once = hx_cpu_frames_at_once,
};

/* Those that this process may use, which under Slurm are fewer than the host has. */
static int count_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

hx_status hx_cpu_open(const hx_device_options *options, hx_device **device, hx_error *error) {
    hx_cpu_device *host = calloc(1, sizeof *host);
    if (!host)
        return out_of_memory(error);
    host->thread_count = options && options->threads > 0 ? options->threads : count_cores();
    if (hx_parallel_pool_open(host->thread_count, &host->pool, error) != HX_OK) {
        free(host);
        return error->status;
    }
    const uint64_t memory_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    host->base = (hx_device){&backend, {"cpu", "", HX_PRECISION_DOUBLE, memory_bytes}};
    snprintf(host->base.info.model, sizeof host->base.info.model, "%d thread%s", host->thread_count,
             host->thread_count == 1 ? "" : "s");
    *device = &host->base;
    return HX_OK;
}
