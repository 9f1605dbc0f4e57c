/* Volume moves. */
#include "physics/barostat.h"
#include "suite.h"

static double volume_of(const hx_box *box) {
    return box->vectors[0][0] * box->vectors[1][1] * box->vectors[2][2];
}

static hx_replica_data scale_centres(const fixture *f, double scale) {
    hx_replica_data frame = copy_frame(f, &f->start);
    const hx_lists *molecules = &f->system->molecules;
    real3 *x = as_vectors(frame.positions);
    for (int32_t m = 0; m < molecules->count; m++) {
        const int32_t *atoms = molecules->items + molecules->starts[m];
        const int32_t size = molecules->starts[m + 1] - molecules->starts[m];
        real3 sum = {0, 0, 0};
        for (int32_t k = 0; k < size; k++)
            sum = hx_add(sum, x[atoms[k]]);
        for (int32_t k = 0; k < size; k++)
            x[atoms[k]] = hx_add_scaled(x[atoms[k]], sum, (scale - 1) / size);
    }
    for (int k = 0; k < 9; k++)
        frame.box.vectors[k / 3][k % 3] *= scale;
    return frame;
}

typedef struct {
    hx_replica_data frame;
    double change;           /* of the volume */
    double margin_in_vacuum; /* the logarithm of the odds over the random number, at no pressure */
} trial_move;

/* The move that `stream` makes at the step of `start`, with energies from `cpu`; `energy` is that of `start`. */
static trial_move work_out_move(const fixture *f, const rig *cpu, const hx_replica_data *start, double energy,
                                int32_t row, uint32_t stream) {
    const hx_random_block random =
        hx_random(usual_dynamics(f, stream).seed, stream, start->step, 0, HX_RANDOM_BAROSTAT, 0);
    const double change = start->barostat.volume_steps[0] * (2 * hx_uniform_double(random.x) - 1);
    const double growth = 1 + change / volume_of(&start->box);
    const hx_replica_data frame = scale_centres(f, cbrt(growth));
    const double work = evaluate_frame(cpu, &frame, row).energy - energy;
    return (trial_move){frame, change,
                        f->system->molecules.count * log(growth) - work / (HX_BOLTZMANN * f->states[row]->temperature) -
                            log(hx_uniform_double(random.y))};
}

static double margin_per_bar(const trial_move *move, const hx_state *state) {
    return -0.0602214076 * move->change / (HX_BOLTZMANN * state->temperature);
}

/* Works out one move for each of several streams. The tuning is one move short of a change of size. */
static void moves_follow_the_rule(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const int32_t row = 1 % f->state_count;
    const hx_state *state = f->states[row];
    const double volume_step = 0.04 * volume_of(&f->start.box);
    const double energy = evaluate_frame(&cpu, &f->start, row).energy;
    hx_replica_data start = f->start;
    start.step = f->system->barostat.frequency;
    start.barostat = (hx_barostat_tuning){{volume_step}, {9}, {2}};
    int outcomes[2] = {0, 0};
    for (uint32_t stream = 0; outcomes[0] < 2 || outcomes[1] < 2; stream++) {
        assert_true(stream < 100);
        const hx_dynamics dynamics = usual_dynamics(f, stream);
        const trial_move move = work_out_move(f, &cpu, &start, energy, row, stream);
        const double margin = move.margin_in_vacuum + state->pressure * margin_per_bar(&move, state);
        const bool accepted = margin > 0;
        if (fabs(margin) < 0.05 || outcomes[accepted]++ >= 2)
            continue;

        const hx_replica_id id = add_replica(&device, &start, row, dynamics);
        hx_step_probe *probe = scratch(1, sizeof *probe);
        *probe = make_probe(f);
        assert_ok(hx_context_step(device.context, &id, 1, 1, probe, &last_error));
        const hx_barostat_tuning tuning = read_replica(&device, id).barostat;
        const hx_replica_data *expected = accepted ? &move.frame : &start;
        const char *what = phrase("stream %u, whose move is %s", stream, accepted ? "accepted" : "rejected");
        assert_close(phrase("%s: the volume", what), volume_of(&probe->box), volume_of(&expected->box),
                     (allowance){0, 1e-9});
        assert_vectors(what, f, probe->positions, expected->positions, is_mixed() ? 5e-7 : 1e-11);
        assert_forces(what, f, probe->forces, evaluate_frame(&cpu, expected, row).forces);
        assert_close("the size of the next move", tuning.volume_steps[0], volume_step / (accepted ? 1 : 1.1),
                     (allowance){0, 1e-9});
        assert_int_equal(tuning.attempted[0], accepted ? 10 : 0);
        assert_int_equal(tuning.accepted[0], accepted ? 3 : 0);
    }
}

static double turning_pressure(const trial_move *move, const hx_state *state) {
    return -move->margin_in_vacuum / margin_per_bar(move, state);
}

static bool is_accepted_at(double pressure, const rig *device, const hx_replica_data *start, uint32_t stream) {
    const fixture *f = device->fixture;
    hx_state *state = scratch(1, sizeof *state);
    *state = *f->states[0];
    state->pressure = pressure;
    hx_state_id state_id = 0;
    assert_ok(hx_context_add_state(device->context, state, &state_id, &last_error));
    const hx_replica_id id = add_replica(device, start, 0, usual_dynamics(f, stream));
    assert_ok(hx_context_assign(device->context, &id, &state_id, 1, &last_error));
    return run_steps(device, id, 1).barostat.accepted[0];
}

/* A move is accepted on one side of a pressure, and refused on the other. Where steps have their own Ewald split, that
 * pressure must be no further from an exact sum's than OpenMM's split takes it in the worst of these moves. */
static void moves_turn_at_the_right_pressure(const fixture *f) {
    enum { MOVES = 6 };
    const rig device = open_rig(f), openmm = open_cpu_rig(f);
    const rig exact = is_mixed() ? open_cpu_rig(with_exact_ewald_sum(f)) : openmm;
    hx_replica_data start = f->start;
    start.step = f->system->barostat.frequency;
    start.barostat = (hx_barostat_tuning){.volume_steps = {0.08 * volume_of(&start.box)}};
    const double openmm_energy = evaluate_frame(&openmm, &start, 0).energy;
    const double exact_energy = evaluate_frame(&exact, &start, 0).energy;
    trial_move moves[MOVES];
    double worst = 0;
    for (uint32_t stream = 0; stream < MOVES; stream++) {
        const trial_move of_openmm = work_out_move(f, &openmm, &start, openmm_energy, 0, stream);
        moves[stream] = work_out_move(f, &exact, &start, exact_energy, 0, stream);
        worst = fmax(worst,
                     fabs(turning_pressure(&of_openmm, f->states[0]) - turning_pressure(&moves[stream], f->states[0])));
    }
    const double allowed = is_mixed() ? worst : 0.1;
    print_message("the pressure may be off by %.1f bar\n", allowed);
    for (uint32_t stream = 0; stream < MOVES; stream++) {
        const double pressure = turning_pressure(&moves[stream], f->states[0]);
        assert_int_equal(is_accepted_at(pressure - allowed, &device, &start, stream), moves[stream].change > 0);
        assert_int_equal(is_accepted_at(pressure + allowed, &device, &start, stream), moves[stream].change < 0);
    }
}

static void axes_keep_their_ties(const fixture *f) {
    const rig device = open_rig(f);
    const hx_barostat *barostat = &f->system->barostat;
    const hx_replica_data end = run_steps(&device, add_replica(&device, &f->start, 0, usual_dynamics(f, 0)), 60);
    double scales[3];
    for (int axis = 0; axis < 3; axis++) {
        scales[axis] = end.box.vectors[axis][axis] / f->start.box.vectors[axis][axis];
        assert_true(scales[axis] != 1);
        assert_close("the skew", end.box.vectors[2][axis], scales[axis] * f->start.box.vectors[2][axis],
                     (allowance){1e-9, 0});
    }
    assert_int_equal(fabs(scales[0] - scales[1]) < 1e-9, barostat->couples_xy);
    assert_int_equal(fabs(scales[0] * scales[1] * scales[2] - 1) < 1e-9, barostat->keeps_volume);
}

/* The volume of N molecules that do not interact has mean (N + 1) kT / P, and that over sqrt(N + 1) as its spread. */
static void ideal_gas_fills_its_volume(const fixture *f) {
    enum { SAMPLES = 600, INTERVAL = 20 };
    const rig device = open_rig(f);
    const hx_barostat *barostat = &f->system->barostat;
    const hx_replica_id id = add_replica(&device, &f->start, last_row(f), usual_dynamics(f, 0));
    run_steps(&device, id, 500);
    double sum = 0;
    for (int i = 0; i < SAMPLES; i++) {
        assert_ok(hx_context_step(device.context, &id, 1, INTERVAL, NULL, &last_error));
        sum += report_on(&device, id).volume;
    }
    assert_healthy(&device, id);
    const double pressure = barostat->kind == HX_BAROSTAT_ISOTROPIC     ? f->states[last_row(f)]->pressure
                            : barostat->kind == HX_BAROSTAT_ANISOTROPIC ? 200
                                                                        : 100 - 50 / f->start.box.vectors[2][2];
    const double shape = f->system->molecules.count + 1;
    /* Samples are correlated, which at most doubles the standard error. */
    assert_close("the mean volume", sum / SAMPLES,
                 shape * HX_BOLTZMANN * f->states[last_row(f)]->temperature / (pressure * 0.0602214076),
                 (allowance){0, 3 * 2 / sqrt(shape * SAMPLES)});
}

const test_entry barostat_tests[] = {
    {"steps/volume_moves", moves_follow_the_rule, {"solution", "transfer dispersion brine sites"}},
    {"steps/ewald_split_pressure",
     moves_turn_at_the_right_pressure,
     {NULL, "triclinic-charged^@5e-4", "triclinic-charged@5e-4 rbfe-solvent@5e-4 hydration@5e-4"}},
    {"steps/box_axes", axes_keep_their_ties, {NULL, "anisotropic membrane membrane-volume"}},
    {"steps/ideal_gas", ideal_gas_fills_its_volume, {NULL, "ideal ideal-y ideal-membrane"}},
    {0},
};
