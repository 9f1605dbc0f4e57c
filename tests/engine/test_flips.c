/* Flips. A water that turns about one of its bonds stands in for a ring. */
#include "engine/flip.h"
#include "engine/waters.h"
#include "suite.h"

/* In a liquid such a turn is hardly ever accepted, so every eighth water turns about its bisector, onto itself. */
static hx_flip flip_of_water(const fixture *f, int32_t which) {
    hx_waters waters;
    hx_arena *arena = NULL;
    assert_ok(hx_waters_open(f->system, &waters, &arena, &last_error));
    const int32_t *atoms = waters.atoms + (size_t)(which % waters.count) * waters.size;
    const hx_flip flip = {atoms[0], {atoms[1], atoms[which % 8 == 7 ? 2 : 1]}, 3, {atoms[0], atoms[1], atoms[2]}};
    hx_arena_free(arena);
    return flip;
}

static int32_t *try_flip(const rig *r, const hx_replica_id *ids, int32_t count, int32_t number) {
    const hx_flip flip = flip_of_water(r->fixture, number);
    int32_t *accepted = scratch(count, sizeof *accepted);
    assert_ok(hx_context_flip(r->context, ids, count, &flip, number, accepted, &last_error));
    assert_ok(hx_context_finish(r->context, &last_error));
    return accepted;
}

/* The two engines take the same decisions, and the forces that follow are those of the new frame: no list is stale. */
static void flips_match_the_cpu(const fixture *f) {
    const rig device = open_rig(f), cpu = open_cpu_rig(f);
    const int32_t row = last_row(f);
    const hx_replica_id id = add_replica(&device, &f->start, row, usual_dynamics(f, 3));
    const hx_replica_id twin = add_replica(&cpu, &f->start, row, usual_dynamics(f, 3));
    const double kinetic_energy = report_on(&device, id).kinetic_energy;
    for (int32_t number = 0, verdicts[2] = {0}; verdicts[0] == 0 || verdicts[1] == 0; number++) {
        assert_true(number < 300);
        const int32_t accepted = *try_flip(&device, &id, 1, number);
        assert_int_equal(accepted, *try_flip(&cpu, &twin, 1, number));
        verdicts[accepted]++;
    }
    assert_moved_alike(&device, id, &cpu, twin, row, kinetic_energy, is_mixed() ? 2e-7 : 1e-12);
}

static void a_batch_changes_no_bit(const fixture *f) {
    enum { COUNT = 3 };
    const rig device = open_rig(f);
    hx_replica_id together[COUNT];
    for (int32_t i = 0; i < COUNT; i++)
        together[i] = add_replica(&device, &f->start, i % f->state_count, usual_dynamics(f, (uint32_t)i));
    const hx_replica_id alone = add_replica(&device, &f->start, 1 % f->state_count, usual_dynamics(f, 1));
    for (int32_t number = 0; number < 3; number++)
        assert_int_equal(try_flip(&device, together, COUNT, number)[1], *try_flip(&device, &alone, 1, number));
    const hx_replica_data found = run_steps(&device, together[1], 2), expected = run_steps(&device, alone, 2);
    assert_same_bits("after flips in a batch", f, &found, &expected);
}

const test_entry flip_tests[] = {
    {"flips/same_moves", flips_match_the_cpu, {"brine", "solution sites droplet", "hydration"}},
    {"flips/batch", a_batch_changes_no_bit, {"brine", "solution droplet"}},
    {0},
};
