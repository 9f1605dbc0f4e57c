#include "sampling/recording/recorder.h"

#include "engine/host_force.h"
#include "model/forces/collective.h"
#include "model/links.h"
#include "physics/geometry.h"
#include "sampling/recording/quantity.h"
#include "sampling/recording/umbrellas.h"
#include "sampling/samplers/exchange.h"

#include <stdio.h>
#include <string.h>

/* In hx_variable_work's units, over all replicas: about a fifth of a second. The variables may take so much in one
 * sample, and so may the umbrellas. */
static const double most_work = 4e6;

typedef struct {
    hx_quantity named;
    hx_host_force variable;
    bool takes_nearest_image[HX_TORSION_ATOMS - 1]; /* from each atom to the next */
} recorded_quantity;

struct hx_recorder {
    const hx_system *system;
    hx_state *const *states;
    int count;
    recorded_quantity quantities[HX_MOST_LISTED_TEXTS];
    int umbrella_count;
    hx_host_force *umbrellas;
};

/* ---- Options ---- */

typedef struct {
    hx_text_list *record;
    double work_left; /* for one replica */
} default_choice;

static bool choose_if_it_fits(void *context, const char *name, const hx_force *force) {
    default_choice *choice = context;
    if (hx_variable_work(force) <= choice->work_left) {
        choice->work_left -= hx_variable_work(force);
        (void)snprintf(choice->record->texts[choice->record->count++], HX_LISTED_TEXT_BYTES, "%s", name);
    }
    return choice->record->count < HX_MOST_LISTED_TEXTS;
}

void hx_recording_complete_options(hx_run_options *options, const hx_system *system) {
    const double replicas = (double)options->replicas * (double)options->repeats;
    if (!options->given.record)
        hx_list_variables(system, choose_if_it_fits, &(default_choice){&options->record, most_work / replicas});
}

/* `force` is NULL for atoms. */
static hx_status resolve(const hx_system *system, const char *text, hx_quantity *quantity, const hx_force **force,
                         hx_error *error) {
    *force = NULL;
    HX_TRY(hx_quantity_parse(text, quantity, error));
    for (int i = 0; i < quantity->atom_count; i++)
        if (quantity->atoms[i] >= system->atom_count)
            return hx_fail_field(error, HX_BAD_INPUT, "record", "there is no atom %d: the System's are 0 to %d",
                                 quantity->atoms[i], system->atom_count - 1);
    return quantity->variable ? hx_find_variable(system, quantity->variable, force, error) : HX_OK;
}

hx_status hx_recording_check(const hx_run_spec *spec, hx_error *error) {
    const hx_text_list *record = &spec->options.record;
    hx_quantity quantities[HX_MOST_LISTED_TEXTS];
    double work_left = most_work / spec->replica_count;
    for (int i = 0; i < record->count; i++) {
        const hx_force *force = NULL;
        HX_TRY(resolve(spec->states[0]->system, record->texts[i], &quantities[i], &force, error));
        for (int earlier = 0; earlier < i; earlier++)
            if (strcmp(quantities[earlier].name, quantities[i].name) == 0)
                return hx_fail_field(error, HX_BAD_INPUT, "record", "%s is given twice", quantities[i].name);
        work_left -= force ? hx_variable_work(force) : 0;
        if (work_left < 0)
            return hx_fail_field(error, HX_LIMIT_EXCEEDED, "record",
                                 "with %s, the variables of %d replicas are past the limit of about %.0f terms in a "
                                 "sample",
                                 quantities[i].name, spec->replica_count, most_work);
    }
    return HX_OK;
}

/* ---- Opening ---- */

/* Atoms that are kept in one image of the box are measured as they lie, however far apart. */
static void choose_images(hx_build *build, hx_recorder *recorder) {
    const hx_system *system = recorder->system;
    int32_t *linked = hx_sets_create(build, system->atom_count);
    for (size_t i = 0; system->links && i < system->links->starts[HX_LINK_RANKS]; i++)
        hx_sets_join(linked, system->links->items[i].atoms[0], system->links->items[i].atoms[1]);
    for (recorded_quantity *quantity = recorder->quantities; quantity < recorder->quantities + recorder->count;
         quantity++) {
        const int32_t *atoms = quantity->named.atoms;
        for (int k = 0; k + 1 < quantity->named.atom_count; k++)
            quantity->takes_nearest_image[k] =
                system->periodic && hx_sets_find(linked, atoms[k]) != hx_sets_find(linked, atoms[k + 1]);
    }
}

/* Biases as large as a force field are no umbrellas. */
static void open_umbrellas(hx_build *build, const hx_run_spec *spec, hx_recorder *recorder) {
    const hx_umbrellas found = hx_find_umbrellas(build, spec->states, spec->sampled_count);
    double work = 0;
    for (int i = 0; i < found.count; i++)
        work += hx_variable_work(&found.forces[i]);
    if (work * spec->replica_count > most_work)
        return;
    recorder->umbrellas = HX_KEEP(build, found.count, hx_host_force);
    for (int i = 0; i < found.count; i++)
        recorder->umbrellas[recorder->umbrella_count++] =
            hx_host_force_create(build, recorder->system, &found.forces[i]);
}

typedef struct {
    const hx_run_spec *spec;
    hx_recorder *recorder;
} opening;

static void open_recorder(hx_build *build, void *argument) {
    const hx_run_spec *spec = ((opening *)argument)->spec;
    hx_recorder *recorder = ((opening *)argument)->recorder = HX_KEEP(build, 1, hx_recorder);
    recorder->system = spec->states[0]->system;
    recorder->states = hx_keep_copy(build, spec->states, spec->sampled_count, sizeof(hx_state *));
    for (; recorder->count < spec->options.record.count; recorder->count++) {
        recorded_quantity *quantity = &recorder->quantities[recorder->count];
        const hx_force *force = NULL;
        hx_error error;
        if (resolve(recorder->system, spec->options.record.texts[recorder->count], &quantity->named, &force, &error) !=
            HX_OK)
            hx_build_fail(build, error.status, "%s", error.message);
        if (force)
            quantity->variable = hx_host_force_create(build, recorder->system, force);
    }
    choose_images(build, recorder);
    open_umbrellas(build, spec, recorder);
}

hx_status hx_recorder_open(const hx_run_spec *spec, hx_arena **arena, hx_recorder **recorder, hx_error *error) {
    opening made = {.spec = spec};
    hx_arena *kept = NULL;
    if (spec->options.record.count > 0) {
        HX_TRY(hx_build_run(open_recorder, &made, &kept, error));
        hx_arena_adopt(arena, kept);
    }
    *recorder = made.recorder;
    return HX_OK;
}

/* ---- Samples ---- */

hx_status hx_recorder_add_series(const hx_recorder *recorder, hx_samples *samples, hx_error *error) {
    const size_t column_bytes = samples->replica_count * sizeof(double);
    if (hx_samples_find(samples, HX_VARIABLES_SERIES))
        return HX_OK;
    HX_TRY(hx_samples_add_series(samples, HX_VARIABLES_SERIES, recorder->count * column_bytes, error));
    return recorder->umbrella_count > 0 ? hx_samples_add_series(samples, HX_UNBIASED_SERIES, column_bytes, error)
                                        : HX_OK;
}

static double measure_atoms(const recorded_quantity *quantity, const hx_replica_data *frame) {
    const real3 *positions = (const real3 *)frame->positions;
    const double(*v)[3] = frame->box.vectors;
    const int32_t *atoms = quantity->named.atoms;
    real3 bonds[HX_TORSION_ATOMS - 1] = {{0, 0, 0}}, gradients[HX_TORSION_ATOMS];
    for (int k = 0; k + 1 < quantity->named.atom_count; k++) {
        bonds[k] = hx_sub(positions[atoms[k + 1]], positions[atoms[k]]);
        if (quantity->takes_nearest_image[k]) {
            const hx_pbc pbc = hx_pbc_make(v[0][0], v[1][0], v[1][1], v[2][0], v[2][1], v[2][2]);
            bonds[k] = hx_minimum_image(&pbc, bonds[k]);
        }
    }
    if (quantity->named.atom_count == 2)
        return hx_distance(bonds[0], gradients);
    return quantity->named.atom_count == 3 ? hx_angle(bonds[0], bonds[1], gradients)
                                           : hx_dihedral(bonds[0], bonds[1], bonds[2], gradients);
}

void hx_recorder_record(const hx_recorder *recorder, const hx_samples *samples, int32_t replica,
                        const hx_replica_data *frame) {
    const int64_t last = samples->count - 1, row = last * samples->replica_count + replica;
    const hx_state *state = recorder->states[samples->states[row]];
    double *values = hx_series_row(hx_samples_find(samples, HX_VARIABLES_SERIES), last);
    for (int i = 0; i < recorder->count; i++) {
        const recorded_quantity *quantity = &recorder->quantities[i];
        values[(size_t)replica * recorder->count + i] =
            quantity->named.atom_count > 0
                ? measure_atoms(quantity, frame)
                : hx_host_force_energy(quantity->variable, state, frame->positions, &frame->box);
    }
    if (recorder->umbrella_count == 0)
        return;
    double energy = samples->potential_energies[row] + hx_surface_energy(recorder->system, &frame->box);
    for (int i = 0; i < recorder->umbrella_count; i++)
        energy -= hx_host_force_energy(recorder->umbrellas[i], state, frame->positions, &frame->box);
    double *unbiased = hx_series_row(hx_samples_find(samples, HX_UNBIASED_SERIES), last);
    unbiased[replica] = hx_reduced_energy(recorder->states[0], energy, samples->volumes[row]);
}
