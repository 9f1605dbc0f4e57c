#include "trajectory.h"

#include "formats.h"
#include "report.h"
#include "results_folder.h"
#include "session.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const hx_saver *saver;
    hx_dcd dcd;
    size_t first_sample, samples_between;
    int32_t *molecules; /* of each saved atom; NULL: frames are not wrapped */
    double (*sums)[4];  /* for each molecule: the sum of its saved atoms' positions, and their number */
    size_t molecule_count;
} trajectory_writer;

/* One of the job's inputs that is a list of indices, for the caller to free; NULL if it is empty. */
static int32_t *fetch_indices(const hx_saver *saver, const char *input, size_t *count) {
    const hx_source source = {.op = "fetch_input", .input = input};
    char *bytes = NULL;
    size_t size = 0;
    for (size_t total = 1, got = 0; size < total; size += got) {
        hrex_value *page = hx_fetch_page(saver, source, size, INT32_MAX, &got);
        total = (size_t)hrex_as_int(hrex_get(page, "total"), 0);
        if (got > 0) {
            bytes = hx_must_allocate(realloc(bytes, size + got));
            if (!hrex_copy_array(hrex_get(page, "data"), bytes + size, got))
                hx_die("internal", "the server's %s are cut short", input);
        }
        hrex_reply_free(page);
    }
    *count = size / sizeof(int32_t);
    return (int32_t *)bytes;
}

static void find_molecules(trajectory_writer *writer) {
    const hx_saver *saver = writer->saver;
    size_t atom_count = 0, chosen_count = 0;
    int32_t *molecules = fetch_indices(saver, "molecules", &atom_count);
    int32_t *chosen = fetch_indices(saver, "frame_atoms", &chosen_count);
    writer->molecules = hx_must_allocate(calloc(writer->dcd.atom_count, sizeof *writer->molecules));
    for (size_t i = 0; i < (size_t)writer->dcd.atom_count; i++) {
        const size_t atom = i < chosen_count ? (size_t)chosen[i] : i;
        if (atom >= atom_count || (size_t)molecules[atom] >= atom_count)
            hx_die("internal", "the server's molecules do not fit its frames");
        writer->molecules[i] = molecules[atom];
        if ((size_t)molecules[atom] >= writer->molecule_count)
            writer->molecule_count = molecules[atom] + 1;
    }
    writer->sums = hx_must_allocate(calloc(writer->molecule_count + 1, sizeof *writer->sums));
    free(molecules);
    free(chosen);
}

/* Moves each molecule, whole, by box vectors until its centre is in the box. Only the last vector has a z, and only the
 * last two a y, so the axes can be settled from the last to the first. */
static void wrap_molecules(const trajectory_writer *writer, float (*positions)[3], double box[3][3]) {
    memset(writer->sums, 0, writer->molecule_count * sizeof *writer->sums);
    for (int32_t atom = 0; atom < writer->dcd.atom_count; atom++)
        for (int k = 0; k < 4; k++)
            writer->sums[writer->molecules[atom]][k] += k < 3 ? positions[atom][k] : 1;
    for (int32_t atom = 0; atom < writer->dcd.atom_count; atom++) {
        const double *sum = writer->sums[writer->molecules[atom]];
        double shift[3] = {0};
        for (int axis = 2; axis >= 0; axis--) {
            const double boxes = floor((sum[axis] / sum[3] + shift[axis]) / box[axis][axis]);
            for (int k = 0; k < 3; k++)
                shift[k] -= boxes * box[axis][k];
        }
        for (int k = 0; k < 3; k++)
            positions[atom][k] = (float)(positions[atom][k] + shift[k]);
    }
}

/* Copies up to `most` frames of a track, and returns their number. */
static size_t copy_frames(const trajectory_writer *writer, FILE *stream, size_t track, size_t start, size_t most) {
    const hx_source source = {.op = "fetch_frames", .has_track = true, .track = track};
    const size_t atom_count = writer->dcd.atom_count;
    size_t count = 0;
    hrex_value *page = hx_fetch_page(writer->saver, source, start, most, &count);
    float(*positions)[3] = hx_reply_array(page, "positions", count * atom_count * sizeof *positions);
    double(*boxes)[3][3] = hx_reply_array(page, "boxes", count * sizeof *boxes);
    for (size_t i = 0; i < count; i++) {
        if (writer->molecules)
            wrap_molecules(writer, positions + i * atom_count, boxes[i]);
        hx_dcd_write_frame(stream, &writer->dcd, (const float *)(positions + i * atom_count), (const double *)boxes[i]);
    }
    free(positions);
    free(boxes);
    hrex_reply_free(page);
    return count;
}

static void save_trajectory(const trajectory_writer *writer, size_t index) {
    const hx_saver *saver = writer->saver;
    const char *by = saver->options->text[HX_FLAG_FRAMES_BY];
    const bool has_ladder = saver->state_count > 1;
    const bool changes_track = has_ladder && by && strcmp(by, "replica") == 0;
    hx_output output = hx_saver_open(saver, hx_trajectory_name(saver->options, saver->result, index));
    hx_dcd_write_header(output.stream, &writer->dcd);
    const size_t frame_count = writer->dcd.frame_count;
    const size_t first_of_repeat = index - index % saver->state_count;
    for (size_t frame = 0; frame < frame_count;) {
        const size_t sample = writer->first_sample + frame * writer->samples_between;
        const size_t track =
            changes_track ? first_of_repeat + (size_t)saver->paths[sample * saver->replica_count + index] : index;
        frame += copy_frames(writer, output.stream, track, frame, changes_track ? 1 : frame_count - frame);
    }
    hx_output_close(&output);
}

/* False if there are no frames. A running job may have more by now than its result has samples for. */
static bool describe_frames(trajectory_writer *writer) {
    const hx_saver *saver = writer->saver;
    const json_t *result = saver->result;
    const double iteration = hx_json_real(result, "exchange_every");
    if (hx_json_int(result, "frames") == 0)
        return false;
    size_t count = 0;
    hrex_value *page = hx_fetch_page(saver, (hx_source){.op = "fetch_frames", .has_track = true}, 0, 1, &count);
    int64_t *first = hx_reply_array(page, "samples", sizeof *first);
    writer->first_sample = (size_t)*first;
    writer->dcd.atom_count = (int32_t)hrex_as_int(hrex_get(page, "atoms"), 0);
    free(first);
    hrex_reply_free(page);
    if (writer->first_sample >= saver->sample_count)
        return false;

    const int64_t steps = hx_json_int(result, "steps_per_iteration");
    writer->samples_between = (size_t)fmax(1, round(hx_json_real(result, "frames_every") / iteration));
    const size_t covered = (saver->sample_count - 1 - writer->first_sample) / writer->samples_between + 1;
    writer->dcd.frame_count = (int32_t)fmin((double)covered, hx_json_real(result, "frames"));
    writer->dcd.first_step =
        steps * (llround(hx_json_real(result, "equilibrate") / iteration) + (int64_t)writer->first_sample + 1);
    writer->dcd.steps_between = steps * (int64_t)writer->samples_between;
    writer->dcd.timestep = hx_json_real(result, "timestep");
    writer->dcd.periodic = json_is_true(json_object_get(result, "periodic"));
    return true;
}

void hx_trajectories_save(const hx_saver *saver) {
    trajectory_writer writer = {.saver = saver};
    if (!describe_frames(&writer))
        return;
    if (writer.dcd.periodic && !hx_has(saver->options, HX_FLAG_NO_WRAP))
        find_molecules(&writer);
    for (size_t index = 0; index < saver->replica_count; index++)
        save_trajectory(&writer, index);
    free(writer.molecules);
    free(writer.sums);
}
