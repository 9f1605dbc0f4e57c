#include "output.h"

#include "formats.h"
#include "report.h"
#include "results_folder.h"
#include "session.h"
#include "staging.h"
#include "trajectory.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Samples ---- */

static double time_of_sample(const hx_saver *saver, size_t sample) {
    return hx_json_real(saver->result, "equilibrate") +
           (double)(sample + 1) * hx_json_real(saver->result, "exchange_every");
}

static const char UNBIASED_SERIES[] = "unbiased_energies";

static void write_samples_header(const hx_saver *saver, bool has_unbiased, FILE *stream) {
    const json_t *record = json_object_get(saver->result, "record");
    fputs(HX_SAMPLES_HEADER, stream);
    for (size_t i = 0; i < json_array_size(record); i++) {
        const char *text = json_string_value(json_array_get(record, i));
        fprintf(stream, "\t%.*s", text ? (int)strcspn(text, "=") : 0, text ? text : "");
    }
    fputs(has_unbiased ? "\tunbiased_reduced_energy\n" : "\n", stream);
}

static void write_observables(const hx_saver *saver, FILE *stream, const hrex_value *page, size_t first, size_t count) {
    const size_t replicas = saver->replica_count, values = count * replicas;
    double *potential = hx_reply_array(page, "potential_energies", values * sizeof(double));
    double *kinetic = hx_reply_array(page, "kinetic_energies", values * sizeof(double));
    double *volumes = hx_reply_array(page, "volumes", values * sizeof(double));
    const hrex_value *series = hrex_get(page, "series");
    const size_t width = json_array_size(json_object_get(saver->result, "record"));
    double *variables = width > 0 ? hx_reply_array(series, "variables", values * width * sizeof(double)) : NULL;
    double *unbiased =
        hrex_get(series, UNBIASED_SERIES) ? hx_reply_array(series, UNBIASED_SERIES, values * sizeof(double)) : NULL;
    if (first == 0)
        write_samples_header(saver, unbiased != NULL, stream);
    for (size_t i = 0; i < values; i++) {
        fprintf(stream, "%.12g\t%zu\t%d\t%.12g\t%.12g\t%.12g", time_of_sample(saver, first + i / replicas),
                i % replicas, saver->paths[first * replicas + i], potential[i], kinetic[i], volumes[i]);
        for (size_t k = 0; k < width; k++)
            fprintf(stream, "\t%.12g", variables[i * width + k]);
        if (unbiased)
            fprintf(stream, "\t%.12g", unbiased[i]);
        fputc('\n', stream);
    }
    free(variables);
    free(unbiased);
    free(potential);
    free(kinetic);
    free(volumes);
}

/* Also fills saver->paths. */
static void save_samples(const hx_saver *saver) {
    const size_t replicas = saver->replica_count;
    hx_output energies = hx_saver_open(saver, hx_format(HX_ENERGIES_FILE));
    hx_output observables = hx_saver_open(saver, hx_format(HX_SAMPLES_FILE));
    hx_npy_write_header(energies.stream, (size_t[]){saver->sample_count, replicas, saver->state_count});
    for (size_t first = 0, count = 0; first < saver->sample_count; first += count) {
        hrex_value *page =
            hx_fetch_page(saver, (hx_source){.op = "fetch_samples"}, first, saver->sample_count - first, &count);
        const size_t bytes = count * replicas * saver->state_count * sizeof(double);
        void *reduced = hx_reply_array(page, "reduced_energies", bytes);
        int32_t *states = hx_reply_array(page, "states", count * replicas * sizeof *states);
        fwrite(reduced, 1, bytes, energies.stream);
        memcpy(saver->paths + first * replicas, states, count * replicas * sizeof *states);
        write_observables(saver, observables.stream, page, first, count);
        free(reduced);
        free(states);
        hrex_reply_free(page);
    }
    hx_output_close(&energies);
    hx_output_close(&observables);
}

static void save_paths(const hx_saver *saver) {
    hx_output output = hx_saver_open(saver, hx_format(HX_PATHS_FILE));
    fputs("time", output.stream);
    for (size_t replica = 0; replica < saver->replica_count; replica++)
        fprintf(output.stream, "\treplica_%zu", replica);
    for (size_t sample = 0; sample < saver->sample_count; sample++) {
        fprintf(output.stream, "\n%.12g", time_of_sample(saver, sample));
        for (size_t replica = 0; replica < saver->replica_count; replica++)
            fprintf(output.stream, "\t%d", saver->paths[sample * saver->replica_count + replica]);
    }
    fputc('\n', output.stream);
    hx_output_close(&output);
}

/* A row for each pair of switches, with the time of the frames that they started from. */
static void save_work(const hx_saver *saver) {
    const double gas_constant = 0.00831446261815324; /* kJ/mol/K */
    const json_t *result = saver->result;
    const double thermal_energy =
        gas_constant * hx_json_real(json_array_get(json_object_get(result, "states"), 0), "temperature");
    const size_t lag =
        1 + (size_t)llround(hx_json_real(result, "switch_time") / hx_json_real(result, "exchange_every"));
    const size_t repeats = saver->replica_count / 2;
    hx_output output = hx_saver_open(saver, hx_format(HX_WORK_FILE));
    fputs(HX_WORK_HEADER, output.stream);
    for (size_t first = 0, count = 0; first < saver->sample_count; first += count) {
        hrex_value *page =
            hx_fetch_page(saver, (hx_source){.op = "fetch_samples"}, first, saver->sample_count - first, &count);
        double(*work)[2] = hx_reply_array(hrex_get(page, "series"), "reduced_work", count * repeats * sizeof *work);
        for (size_t i = 0; i < count * repeats; i++)
            if (!isnan(work[i][0]))
                fprintf(output.stream, "%.12g\t%zu\t%.12g\t%.12g\n", time_of_sample(saver, first + i / repeats - lag),
                        i % repeats, thermal_energy * work[i][0], thermal_energy * work[i][1]);
        free(work);
        hrex_reply_free(page);
    }
    hx_output_close(&output);
}

/* ---- Last frames ---- */

static void add_parameter(json_t *parameters, const char *name, double value) {
    if (*name && !json_object_get(parameters, name))
        json_object_set_new(parameters, name, json_real(value));
}

/* OpenMM keeps a barostat's settings among a State's parameters. `names` is the result's barostat_parameters. */
static void add_barostat_parameters(const json_t *names, const json_t *last) {
    json_t *parameters = json_object_get(last, "parameters");
    add_parameter(parameters, hx_json_text(names, "temperature"), hx_json_real(last, "temperature"));
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach(json_object_get(names, "pressures"), name, value) {
        add_parameter(parameters, name, hx_json_real(last, "pressure") + hx_json_number(value));
    }
    json_object_foreach(json_object_get(names, "constants"), name, value) {
        add_parameter(parameters, name, hx_json_number(value));
    }
}

static void save_last_frame(const hx_saver *saver, size_t track) {
    hrex_value *reply = NULL;
    hrex_request *request = NULL;
    do {
        request = hx_job_request("fetch_last", saver->job);
        hrex_set_int(request, "track", (int64_t)track);
    } while (hx_must_repeat(hrex_call(request, &reply)));
    const size_t atom_count = hx_json_int(saver->result, "atoms");
    double *positions = hx_reply_array(reply, "positions", atom_count * sizeof(double[3]));
    double *velocities = hx_reply_array(reply, "velocities", atom_count * sizeof(double[3]));
    double *box = hx_reply_array(reply, "box", sizeof(double[3][3]));
    json_t *last = hx_reply_to_json(reply);
    add_barostat_parameters(json_object_get(json_object_get(saver->result, "physics"), "barostat_parameters"), last);
    const hx_saved_state state = {
        .atom_count = atom_count,
        .positions = positions,
        .velocities = velocities,
        .box = box,
        .step = hx_json_int(last, "step"),
        .time = hx_json_real(last, "time"),
        .temperature = hx_json_real(last, "temperature"),
        .pressure = hx_json_real(last, "pressure"),
        .parameters = json_object_get(last, "parameters"),
    };
    hx_output output = hx_saver_open(saver, hx_last_frame_name(saver->result, track));
    hx_state_xml_write(output.stream, &state);
    hx_output_close(&output);
    json_decref(last);
    free(positions);
    free(velocities);
    free(box);
}

/* ---- All files ---- */

void hx_results_save(const hx_options *options, json_t *result) {
    hx_saver saver = {
        .options = options,
        .result = result,
        .job = hx_json_int(result, "job"),
        .sample_count = hx_json_int(result, "samples"),
        .replica_count = hx_json_int(result, "replicas"),
        .state_count = hx_json_int(result, "state_count"),
    };
    const char *folder = options->text[HX_FLAG_OUT];
    json_object_set_new(result, "files", json_array());
    if (saver.sample_count == 0) {
        hx_say("Job %" PRId64 " has no samples, so nothing is written to %s", saver.job, folder);
        return;
    }
    hx_results_check(options, result);
    hx_staging_begin(folder);
    saver.paths = hx_must_allocate(calloc(saver.sample_count * saver.replica_count, sizeof *saver.paths));
    save_samples(&saver);
    save_paths(&saver);
    if (json_object_get(result, "switch_time"))
        save_work(&saver);
    hx_trajectories_save(&saver);
    for (size_t track = 0; track < saver.replica_count; track++)
        save_last_frame(&saver, track);
    hx_results_commit(options, result);
    hx_staging_end();
    free(saver.paths);
    hx_say("The results are in %s", folder);
}
