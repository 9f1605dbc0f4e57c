#include "output.h"

#include "formats.h"
#include "report.h"
#include "session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

hx_output hx_saver_open(const hx_saver *saver, char *name) {
    json_array_append_new(json_object_get(saver->result, "files"), json_string(name));
    char *path = hx_format("%s/%s", saver->options->text[HX_FLAG_OUT], name);
    free(name);
    return hx_output_open(path);
}

char *hx_track_name(const hx_saver *saver, bool by_replica, size_t track, const char *extension) {
    const int digits = snprintf(NULL, 0, "%zu", saver->replica_count - 1);
    return hx_format("%s-%0*zu.%s", by_replica ? "replica" : "state", digits > 2 ? digits : 2, track, extension);
}

hrex_value *hx_fetch_page(const hx_saver *saver, hx_source source, size_t start, size_t count, size_t *got) {
    hrex_value *page = NULL;
    hrex_request *request = NULL;
    do {
        request = hx_job_request(source.op, saver->job);
        hrex_set_text(request, "input", source.input);
        if (source.has_track)
            hrex_set_int(request, "track", (int64_t)source.track);
        hrex_set_int(request, "start", (int64_t)start);
        hrex_set_int(request, "count", (int64_t)count);
    } while (hx_must_repeat(hrex_call(request, &page)));
    *got = (size_t)hrex_as_int(hrex_get(page, "count"), 0);
    if (*got > count || (*got == 0 && hrex_as_int(hrex_get(page, "total"), 0) > 0))
        hx_die("internal", "%s gave %zu items where %zu were asked for", source.op, *got, count);
    return page;
}

/* ---- Samples ---- */

static double time_of_sample(const hx_saver *saver, size_t sample) {
    return hx_json_real(saver->result, "equilibrate") +
           (double)(sample + 1) * hx_json_real(saver->result, "exchange_every");
}

static void write_observables(const hx_saver *saver, FILE *stream, const hrex_value *page, size_t first, size_t count) {
    const size_t replicas = saver->replica_count, cells = count * replicas;
    double *potential = hx_reply_array(page, "potential_energies", cells * sizeof(double));
    double *kinetic = hx_reply_array(page, "kinetic_energies", cells * sizeof(double));
    double *volumes = hx_reply_array(page, "volumes", cells * sizeof(double));
    for (size_t i = 0; i < cells; i++)
        fprintf(stream, "%.12g\t%zu\t%d\t%.12g\t%.12g\t%.12g\n", time_of_sample(saver, first + i / replicas),
                i % replicas, saver->paths[first * replicas + i], potential[i], kinetic[i], volumes[i]);
    free(potential);
    free(kinetic);
    free(volumes);
}

/* Also fills saver->paths. */
static void save_samples(const hx_saver *saver) {
    const size_t replicas = saver->replica_count;
    hx_output energies = hx_saver_open(saver, hx_format("reduced_energies.npy"));
    hx_output observables = hx_saver_open(saver, hx_format("samples.tsv"));
    hx_npy_write_header(energies.stream, (size_t[]){saver->sample_count, replicas, saver->state_count});
    fputs("time\treplica\tstate\tpotential_energy\tkinetic_energy\tvolume\n", observables.stream);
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
    hx_output output = hx_saver_open(saver, hx_format("replica_states.tsv"));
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

/* ---- Last frames ---- */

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
    const hx_saved_state state = {
        .atom_count = atom_count,
        .positions = positions,
        .velocities = velocities,
        .box = box,
        .step = hx_json_int(last, "step"),
        .time = hx_json_real(last, "time"),
        .parameters = json_object_get(last, "parameters"),
    };
    hx_output output = hx_saver_open(saver, hx_track_name(saver, saver->state_count == 1, track, "xml"));
    hx_state_xml_write(output.stream, &state);
    hx_output_close(&output);
    json_decref(last);
    free(positions);
    free(velocities);
    free(box);
}

/* ---- result.json ---- */

static bool lists(const json_t *files, const json_t *name) {
    for (size_t i = 0; i < json_array_size(files); i++)
        if (json_equal(json_array_get(files, i), name))
            return true;
    return false;
}

/* What another job left in the folder would be taken for this one's. Only the files that it listed go. */
static void remove_stale_files(const hx_saver *saver, const char *result_path) {
    json_t *old = json_load_file(result_path, 0, NULL);
    const bool is_same_job = json_equal(json_object_get(old, "submitted"), json_object_get(saver->result, "submitted"));
    json_t *files = json_object_get(saver->result, "files");
    size_t i = 0;
    json_t *name = NULL;
    json_array_foreach(json_object_get(old, "files"), i, name) {
        if (!json_is_string(name) || strchr(json_string_value(name), '/') || lists(files, name))
            continue;
        char *path = hx_format("%s/%s", saver->options->text[HX_FLAG_OUT], json_string_value(name));
        if (is_same_job)
            json_array_append(files, name);
        else
            unlink(path);
        free(path);
    }
    json_decref(old);
}

static void save_result(const hx_saver *saver) {
    hx_output output = hx_saver_open(saver, hx_format("result.json"));
    remove_stale_files(saver, output.path);
    json_dumpf(saver->result, output.stream, JSON_INDENT(1));
    fputc('\n', output.stream);
    hx_output_close(&output);
}

void hx_results_save(const hx_options *options, json_t *result) {
    hx_saver saver = {
        .options = options,
        .result = result,
        .job = hx_json_int(result, "job"),
        .sample_count = hx_json_int(result, "samples"),
        .replica_count = hx_json_int(result, "replicas"),
        .state_count = hx_json_int(result, "state_count"),
    };
    saver.paths = hx_must_allocate(calloc(saver.sample_count * saver.replica_count + 1, sizeof *saver.paths));
    json_object_set_new(result, "files", json_array());
    save_samples(&saver);
    save_paths(&saver);
    hx_trajectories_save(&saver);
    for (size_t track = 0; saver.sample_count > 0 && track < saver.replica_count; track++)
        save_last_frame(&saver, track);
    save_result(&saver);
    free(saver.paths);
    hx_say("The results are in %s", options->text[HX_FLAG_OUT]);
}
