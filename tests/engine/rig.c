#include "base/build.h"
#include "physics/random.h"
#include "suite.h"

#include <string.h>

enum { MOST_CONTEXTS = 16 };

hx_error last_error;
static hx_arena *scratch_arena;
static hx_context *contexts[MOST_CONTEXTS];
static int context_count;

void *scratch(size_t count, size_t size) {
    void *memory = hx_arena_allocate(&scratch_arena, count * size);
    assert_non_null(memory);
    return memory;
}

void end_test(void) {
    while (context_count > 0)
        hx_context_close(contexts[--context_count]);
    hx_arena_free(scratch_arena);
    scratch_arena = NULL;
}

static rig open_on(hx_device *device, const hx_context_options *options, const fixture *f) {
    rig r = {f, NULL, scratch(f->state_count, sizeof(hx_state_id))};
    assert_true(context_count < MOST_CONTEXTS);
    assert_ok(hx_context_open(device, f->system, options, &r.context, &last_error));
    contexts[context_count++] = r.context;
    /* Backwards, so that an engine cannot take an id for a row. */
    for (int32_t row = last_row(f); row >= 0; row--)
        assert_ok(hx_context_add_state(r.context, f->states[row], &r.states[row], &last_error));
    return r;
}

rig open_rig(const fixture *f) {
    return open_on(suite.device, &suite.options, f);
}

rig open_cpu_rig(const fixture *f) {
    return open_on(suite.cpu, &(hx_context_options){HX_PRECISION_DOUBLE, HX_STEP_FASTEST}, f);
}

hx_dynamics usual_dynamics(const fixture *f, uint32_t stream) {
    return (hx_dynamics){f->timestep, 1, 1e-6, 0x0123456789ABCDEF, stream, 0};
}

static double *make_vectors(const fixture *f) {
    return scratch(f->system->atom_count, sizeof(real3));
}

hx_replica_data copy_frame(const fixture *f, const hx_replica_data *frame) {
    hx_replica_data copy = *frame;
    copy.positions = memcpy(make_vectors(f), frame->positions, f->system->atom_count * sizeof(real3));
    copy.velocities = memcpy(make_vectors(f), frame->velocities, f->system->atom_count * sizeof(real3));
    return copy;
}

hx_replica_id add_replica(const rig *r, const hx_replica_data *frame, int32_t row, hx_dynamics dynamics) {
    hx_replica_id id;
    assert_ok(hx_context_add_replica(r->context, r->states[row], &dynamics, &id, &last_error));
    assert_ok(hx_context_write(r->context, id, frame, &last_error));
    return id;
}

hx_replica_data read_replica(const rig *r, hx_replica_id id) {
    hx_replica_data *frame = scratch(1, sizeof *frame);
    *frame = (hx_replica_data){.positions = make_vectors(r->fixture), .velocities = make_vectors(r->fixture)};
    assert_ok(hx_context_read(r->context, id, frame, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    return *frame;
}

hx_replica_report report_on(const rig *r, hx_replica_id id) {
    hx_replica_report *report = scratch(1, sizeof *report);
    assert_ok(hx_context_report(r->context, &id, 1, report, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    return *report;
}

hx_step_probe make_probe(const fixture *f) {
    return (hx_step_probe){.positions = make_vectors(f), .forces = make_vectors(f)};
}

void assert_healthy(const rig *r, hx_replica_id id) {
    const hx_replica_report report = report_on(r, id);
    if (report.fault != HX_OK)
        fail_msg("replica %d: %s at step %ld, atom %d", id, hx_status_name(report.fault), report.step, report.atom);
}

hx_replica_data run_steps(const rig *r, hx_replica_id id, int32_t steps) {
    assert_ok(hx_context_step(r->context, &id, 1, steps, NULL, &last_error));
    assert_healthy(r, id);
    return read_replica(r, id);
}

hx_minimize_progress minimize(const rig *r, hx_replica_id id, double tolerance, int32_t max_evaluations) {
    enum { SLICE = 20 };
    hx_minimize_progress *progress = scratch(1, sizeof *progress);
    assert_ok(hx_context_minimize_begin(r->context, &id, 1, tolerance, max_evaluations, &last_error));
    for (int32_t asked = 0; asked < max_evaluations && !progress->done; asked += SLICE) {
        assert_ok(hx_context_minimize(r->context, &id, 1, SLICE, progress, &last_error));
        assert_healthy(r, id);
    }
    assert_true(progress->done);
    return *progress;
}

evaluation evaluate(const rig *r, hx_replica_id id, int32_t row) {
    const hx_query query = {id, r->states[row], scratch(1, sizeof(double)),
                            scratch(r->fixture->system->force_count, sizeof(double)), make_vectors(r->fixture)};
    assert_ok(hx_context_evaluate(r->context, &query, 1, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    return (evaluation){*query.energy, query.energy_by_force, query.forces};
}

evaluation evaluate_frame(const rig *r, const hx_replica_data *frame, int32_t row) {
    const hx_replica_id id = add_replica(r, frame, 0, usual_dynamics(r->fixture, 0));
    const evaluation result = evaluate(r, id, row);
    hx_context_remove_replica(r->context, id);
    return result;
}

double *energy_matrix(const rig *r, const hx_replica_id *ids, int32_t count) {
    double *energies = scratch((size_t)count * r->fixture->state_count, sizeof(double));
    assert_ok(
        hx_context_energy_matrix(r->context, ids, count, r->states, r->fixture->state_count, energies, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    return energies;
}

real3 random_vector(uint32_t seed, int32_t index) {
    return hx_gaussian3(hx_random(seed, 0, 0, (uint32_t)index, HX_RANDOM_VELOCITIES, 0));
}

hx_replica_data deform_into(const fixture *f, hx_box box) {
    hx_replica_data frame = copy_frame(f, &f->start);
    const hx_pbc from = pbc_of(&frame.box), to = pbc_of(&box);
    real3 *x = as_vectors(frame.positions);
    for (int32_t atom = 0; atom < f->system->atom_count; atom++)
        x[atom] = hx_pbc_cartesian(&to, hx_pbc_fractional(&from, x[atom]));
    frame.box = box;
    return frame;
}

int32_t first_ion(const fixture *f) {
    const hx_nonbonded_force *force = &f->system->forces[f->system->nonbonded_index].nonbonded;
    const int32_t *starts = force->exclusions.starts;
    for (int32_t atom = 0; atom + 1 < f->system->atom_count; atom++)
        if (starts[atom] == starts[atom + 2] && force->particles[atom].epsilon * force->particles[atom + 1].epsilon > 0)
            return atom;
    fail_msg("%s has no pair of ions", f->name);
    return -1;
}
