/* Times an engine alone, for work on its kernels: time_steps CASE REPLICAS STEPS [DEVICE [double]]
 *
 * Every replica is in the ladder's first state. The first line that it prints ends with the kinetic temperature and a
 * hash of the first replica's positions, so that a variant which changes the physics, or the bits, shows at once. */
#include "case_files.h"
#include "engine/engine.h"
#include "physics/geometry.h"
#include "physics/random.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

enum { MOST_REPLICAS = 1024, MOST_STATES = 1024, STEPS_IN_A_CALL = 125, CALLS_OF_A_SEARCH = 64 };

typedef struct {
    hx_case input;
    hx_device *device;
    hx_context *context;
    hx_state_id states[MOST_STATES];
    hx_replica_id replicas[MOST_REPLICAS];
    int32_t count;
    double timestep; /* ps */
    double *vectors, *matrix;
} bench;

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static hx_status read_timestep(const char *folder, double *timestep, hx_error *error) {
    static const char label[] = "Timestep ";
    size_t size = 0;
    char *about = hx_case_read(folder, "about.txt", &size);
    const char *found = about ? memmem(about, size, label, strlen(label)) : NULL;
    *timestep = found ? strtod(found + strlen(label), NULL) / 1000 : 0;
    free(about);
    return *timestep > 0 ? HX_OK : hx_fail(error, HX_BAD_INPUT, "about.txt gives no time step");
}

static hx_status add_replicas(bench *b, hx_error *error) {
    const hx_system *system = b->input.system;
    for (int32_t k = 0; k < b->input.ladder.count; k++)
        HX_TRY(hx_context_add_state(b->context, b->input.ladder.states[k], &b->states[k], error));
    const double thermal = HX_BOLTZMANN * b->input.ladder.states[0]->temperature;
    for (int32_t r = 0; r < b->count; r++) {
        for (int32_t atom = 0; atom < system->atom_count; atom++)
            ((real3 *)b->vectors)[atom] = hx_scale(hx_gaussian3(hx_random(1, r, 0, atom, HX_RANDOM_VELOCITIES, 0)),
                                                   sqrt(thermal * hx_inverse_or_zero(system->masses[atom])));
        const hx_dynamics dynamics = {
            .timestep = b->timestep, .friction = 1, .constraint_tolerance = 1e-5, .seed = 1, .stream = r};
        const hx_replica_data data = {
            .positions = b->input.frame->positions, .velocities = b->vectors, .box = b->input.frame->box};
        HX_TRY(hx_context_add_replica(b->context, b->states[0], &dynamics, &b->replicas[r], error));
        HX_TRY(hx_context_write(b->context, b->replicas[r], &data, error));
    }
    return hx_context_constrain(b->context, b->replicas, b->count, error);
}

/* Writes the time until all was queued, and until it was done. */
static hx_status time_steps(bench *b, int32_t steps, double times[2], hx_error *error) {
    const double start = microseconds();
    for (int32_t left = steps; left > 0; left -= STEPS_IN_A_CALL)
        HX_TRY(hx_context_step(b->context, b->replicas, b->count, left < STEPS_IN_A_CALL ? left : STEPS_IN_A_CALL, NULL,
                               error));
    times[0] = microseconds() - start;
    HX_TRY(hx_context_finish(b->context, error));
    times[1] = microseconds() - start;
    return HX_OK;
}

static hx_status time_matrix(bench *b, double *elapsed, hx_error *error) {
    for (int pass = 0; pass < 2; pass++) {
        const double start = microseconds();
        HX_TRY(hx_context_energy_matrix(b->context, b->replicas, b->count, b->states, b->input.ladder.count, b->matrix,
                                        error));
        HX_TRY(hx_context_finish(b->context, error));
        *elapsed = microseconds() - start;
    }
    return HX_OK;
}

static hx_status print_profile(bench *b, hx_error *error) {
    hx_profile profile;
    HX_TRY(hx_context_profile(b->context, b->replicas, b->count, STEPS_IN_A_CALL, &profile, error));
    HX_TRY(hx_context_finish(b->context, error));
    for (hx_phase phase = 0; phase < HX_PHASES; phase++)
        if (profile.microseconds[phase] > 0)
            printf("  %s %.2f", hx_phase_name(phase), profile.microseconds[phase]);
    printf("; %.0f pairs inside of %.0f, %.3f list builds\n", profile.pairs_inside, profile.pairs_evaluated,
           profile.list_builds);
    return HX_OK;
}

static hx_status run(bench *b, const char *folder, int32_t steps, const char *device, hx_precision precision,
                     hx_error *error) {
    HX_TRY(hx_case_open(folder, &b->input, error));
    HX_TRY(read_timestep(folder, &b->timestep, error));
    const hx_system *system = b->input.system;
    b->vectors = calloc(system->atom_count, 3 * sizeof(double));
    b->matrix = calloc((size_t)b->count * b->input.ladder.count, sizeof(double));
    HX_TRY(hx_device_open(device, &(hx_device_options){.cache_directory = getenv("HREX_KERNEL_CACHE")}, &b->device,
                          error));
    HX_TRY(hx_context_open(b->device, system, &(hx_context_options){.precision = precision}, &b->context, error));
    HX_TRY(add_replicas(b, error));

    double times[2], matrix_time = 0;
    /* The engine tries launch shapes only between calls that have ended. */
    for (int call = 0; call < (getenv("HREX_TUNE_VERBOSE") ? CALLS_OF_A_SEARCH : 0); call++)
        HX_TRY(time_steps(b, STEPS_IN_A_CALL, times, error));
    HX_TRY(time_steps(b, steps / 100 * 25, times, error));
    HX_TRY(time_steps(b, steps, times, error));
    HX_TRY(time_matrix(b, &matrix_time, error));
    hx_replica_report report;
    hx_replica_data data = {.positions = b->vectors};
    HX_TRY(hx_context_report(b->context, b->replicas, 1, &report, error));
    HX_TRY(hx_context_read(b->context, b->replicas[0], &data, error));
    HX_TRY(hx_context_finish(b->context, error));
    if (report.fault != HX_OK)
        return hx_fail(error, report.fault, "%s at step %ld, atom %d", hx_status_name(report.fault), (long)report.step,
                       report.atom);
    printf("%s x%d: %.2f us a replica-step (host %.2f), matrix %.0f us, %.0f B an atom, U %.1f, T %.0f K, %08x\n",
           folder, b->count, times[1] / steps / b->count, times[0] / steps / b->count, matrix_time,
           (double)hx_context_describe(b->context).replica_bytes / system->atom_count, b->matrix[0],
           2 * report.kinetic_energy / HX_BOLTZMANN / (double)hx_system_degrees_of_freedom(system),
           (unsigned)XXH3_64bits(b->vectors, system->atom_count * sizeof(real3)));
    return strcmp(device, "cpu") == 0 ? HX_OK : print_profile(b, error);
}

int main(int argc, char **argv) {
    static bench b;
    hx_error error;
    b.count = argc > 3 ? (int32_t)strtol(argv[2], NULL, 10) : 0;
    const int32_t steps = argc > 3 ? (int32_t)strtol(argv[3], NULL, 10) : 0;
    if (b.count < 1 || b.count > MOST_REPLICAS || steps < 1) {
        fprintf(stderr, "usage: time_steps CASE REPLICAS STEPS [DEVICE [double]]\n");
        return 2;
    }
    const hx_status status = run(&b, argv[1], steps, argc > 4 ? argv[4] : "cuda",
                                 argc > 5 ? HX_PRECISION_DOUBLE : HX_PRECISION_MIXED, &error);
    if (status != HX_OK)
        fprintf(stderr, "%s: %s\n", argv[1], error.message);
    hx_context_close(b.context);
    hx_device_close(b.device);
    hx_case_close(&b.input);
    free(b.vectors);
    free(b.matrix);
    return status != HX_OK;
}
