/* Steps may split Coulomb's law in their own way, if the System leaves PME's parameters open. Their forces must then be
 * at least as close to an exact Ewald sum as those of OpenMM's split, which queries use. */
#include "suite.h"

static double rms_difference(const fixture *f, const double *a, const double *b) {
    double sum = 0;
    for (int32_t i = 0; i < 3 * f->system->atom_count; i++)
        sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sqrt(sum / f->system->atom_count);
}

/* The start, with whole molecules moved apart as the box is stretched. */
static hx_replica_data expand(const fixture *f, double factor) {
    hx_replica_data frame = copy_frame(f, &f->start);
    const hx_lists *molecules = &f->system->molecules;
    real3 *x = as_vectors(frame.positions);
    for (int32_t m = 0; m < molecules->count; m++) {
        const real3 shift = hx_scale(x[molecules->items[molecules->starts[m]]], factor - 1);
        for (int32_t item = molecules->starts[m]; item < molecules->starts[m + 1]; item++)
            x[molecules->items[item]] = hx_add(x[molecules->items[item]], shift);
    }
    for (int vector = 0; vector < 3; vector++)
        for (int axis = 0; axis < 3; axis++)
            frame.box.vectors[vector][axis] *= factor;
    return frame;
}

static void steps_are_as_accurate_as_queries(const fixture *f) {
    const rig device = open_rig(f);
    const rig exact = open_cpu_rig(with_exact_ewald_sum(f));
    const double factors[] = {1, 1.1, 1.4};
    for (size_t i = 0; i < sizeof factors / sizeof *factors; i++) {
        const hx_replica_data start = expand(f, factors[i]);
        const int32_t row = i % 2 ? last_row(f) : 0;
        const hx_replica_id id = add_replica(&device, &start, row, usual_dynamics(f, 0));
        hx_step_probe *probe = scratch(1, sizeof *probe);
        *probe = make_probe(f);
        assert_ok(hx_context_step(device.context, &id, 1, 2, probe, &last_error));
        assert_healthy(&device, id);

        const hx_replica_data used = {.positions = probe->positions, .box = probe->box};
        const double *truth = evaluate_frame(&exact, &used, row).forces;
        const double of_step = rms_difference(f, probe->forces, truth);
        const double of_query = rms_difference(f, evaluate_frame(&device, &used, row).forces, truth);
        print_message("box times %g: the rms error is %.3f in a step, and %.3f in a query\n", factors[i], of_step,
                      of_query);
        /* Only mixed precision has another split. */
        if (is_mixed())
            assert_true(of_step < of_query);
        else
            assert_close("a step's error", of_step, of_query, (allowance){1e-3, 0});
    }
}

const test_entry ewald_split_tests[] = {
    {"steps/ewald_split",
     steps_are_as_accurate_as_queries,
     {NULL, "rbfe-solvent@5e-4", "rbfe-solvent@1e-4 hydration@5e-4 triclinic-charged@5e-4 alanine-rest2@2e-4"}},
    {0},
};
