/* The conformance suite of engine.h. Each test runs on one fixture, on the device that the command line names. */
#ifndef HX_TESTS_ENGINE_SUITE_H
#define HX_TESTS_ENGINE_SUITE_H

#include "engine/engine.h"
#include "physics/geometry.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Light suits the GPU's stand-in, and full a card. */
typedef enum { EFFORT_LIGHT, EFFORT_NORMAL, EFFORT_FULL } effort_level;

typedef struct {
    double absolute, relative;
} allowance;

typedef struct {
    hx_device *device;
    hx_device *cpu;
    hx_context_options options;
    effort_level effort;
    const char *cases; /* the folder */
    allowance energy, energy_difference;
    double relative_force;
} suite_settings;

extern suite_settings suite;

static inline bool is_mixed(void) {
    return suite.options.precision == HX_PRECISION_MIXED;
}

/* ---- Fixtures: a System, a ladder, and a thermal frame on the constraints. ---- */

typedef struct {
    const char *name;
    hx_system *system;
    int32_t state_count;
    hx_state **states;
    hx_replica_data start;
    double timestep;
} fixture;

static inline int32_t last_row(const fixture *f) {
    return f->state_count - 1;
}

/* One of recipes.c, or else a case; or a variant of either (variants.h). It is made on first use, and kept.
 * All pin their PME parameters, but for "CASE@TOLERANCE", which leaves them to that Ewald tolerance. In "CASE^",
 * each cation has three charges. */
const fixture *find_fixture(const char *name);

/* The same case, with an Ewald tolerance so small that the sum counts as exact. */
const fixture *with_exact_ewald_sum(const fixture *f);
void free_fixtures(void);

/* A file of a case, uncompressed, in scratch; NULL if there is none. */
char *read_case_file(const char *name, const char *file, size_t *size);

/* Each list names the fixtures that the test takes from that effort up, between spaces. A test that makes its own
 * names "own", and gets NULL. */
typedef struct {
    const char *name;
    void (*run)(const fixture *);
    const char *fixtures[3];
} test_entry;

/* Each ends with an empty entry. */
extern const test_entry neighbour_tests[], velocity_force_tests[], large_tests[], ewald_split_tests[], contract_tests[];
extern const test_entry energy_tests[], extreme_tests[], step_tests[], barostat_tests[], independence_tests[],
    fault_tests[], minimize_tests[], memory_tests[];
extern const test_entry frame_tests[], local_tests[], water_tests[], flip_tests[], table_tests[], switching_tests[],
    atm_tests[];

/* ---- Contexts, which wait for each call. They and scratch memory last until the test ends. ---- */

extern hx_error last_error;

#define assert_ok(call)                                                                                                \
    do {                                                                                                               \
        if ((call) != HX_OK)                                                                                           \
            fail_msg("%s: %s: %s", #call, hx_status_name(last_error.status), last_error.message);                      \
    } while (0)

void *scratch(size_t count, size_t size);
void end_test(void);

typedef struct {
    const fixture *fixture;
    hx_context *context;
    hx_state_id *states; /* by row of the ladder */
} rig;

/* On the device under test. */
rig open_rig(const fixture *f);
rig open_cpu_rig(const fixture *f);

/* A friction of 1/ps and a fixed seed. */
hx_dynamics usual_dynamics(const fixture *f, uint32_t stream);
hx_replica_data copy_frame(const fixture *f, const hx_replica_data *frame);

hx_replica_id add_replica(const rig *r, const hx_replica_data *frame, int32_t row, hx_dynamics dynamics);
hx_replica_data read_replica(const rig *r, hx_replica_id id);
hx_replica_report report_on(const rig *r, hx_replica_id id);
hx_step_probe make_probe(const fixture *f);

/* These fail on a fault. */
void assert_healthy(const rig *r, hx_replica_id id);
hx_replica_data run_steps(const rig *r, hx_replica_id id, int32_t steps);
hx_minimize_progress minimize(const rig *r, hx_replica_id id, double tolerance, int32_t max_evaluations);

typedef struct {
    double energy;
    double *by_force;
    double *forces;
} evaluation;

evaluation evaluate(const rig *r, hx_replica_id id, int32_t row);
evaluation evaluate_frame(const rig *r, const hx_replica_data *frame, int32_t row);

/* [count][every row] */
double *energy_matrix(const rig *r, const hx_replica_id *ids, int32_t count);

/* ---- Checks. `what` is for the message. ---- */

const char *phrase(const char *format, ...) __attribute__((format(printf, 1, 2)));

void assert_close(const char *what, double found, double expected, allowance allowed);
void assert_energies(const char *what, const fixture *f, evaluation found, evaluation expected, allowance allowed);

/* Rows of `expected` that are NaN are passed over. */
void assert_forces(const char *what, const fixture *f, const double *found, const double *expected);

/* In the rms over atoms; no one atom may be off by 50 times as much. */
void assert_vectors(const char *what, const fixture *f, const double *found, const double *expected, double allowed);

/* A row of the energy matrix against each state's own evaluation on the CPU. */
void assert_row(const char *what, const rig *cpu, const hx_replica_data *frame, const double *row);

void assert_same_bits(const char *what, const fixture *f, const hx_replica_data *found,
                      const hx_replica_data *expected);
void assert_on_constraints(const fixture *f, const double *positions, double tolerance);

/* After Monte Carlo moves from the fixture's start, which had that kinetic energy: the replica matches its twin, within
 * `allowed` in positions, and has kept its constraints, kinetic energy and momentum. It then takes one step, whose
 * forces must be those of the new frame. */
void assert_moved_alike(const rig *device, hx_replica_id id, const rig *cpu, hx_replica_id twin, int32_t row,
                        double kinetic_energy, double allowed);

/* ---- Frames ---- */

static inline real3 *as_vectors(const double *numbers) {
    return (real3 *)numbers;
}

static inline hx_pbc pbc_of(const hx_box *box) {
    const double(*v)[3] = box->vectors;
    return hx_pbc_make(v[0][0], v[1][0], v[1][1], v[2][0], v[2][1], v[2][2]);
}

/* From a sequence that depends on `seed` alone. */
real3 random_vector(uint32_t seed, int32_t index);

/* The start, stretched and sheared with its box into another. */
hx_replica_data deform_into(const fixture *f, hx_box box);

/* The first of two atoms in a row that are free, unbonded and repel each other. */
int32_t first_ion(const fixture *f);

/* Each force's energy, by plain sums over all pairs, images and waves. */
evaluation brute_force(const fixture *f, const hx_replica_data *frame, int32_t row);

#endif
