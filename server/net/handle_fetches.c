/* A job's samples, frames, last checkpoint and inputs, a page at a time. */
#include "net/handlers.h"

#include "jobs/stored_ladder.h"
#include "net/job_reading.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct {
    char *states;
    hx_samples samples;
    hx_frames frames;
} fetching;

static void close_fetching(hx_request *request) {
    fetching *state = request->state;
    free(state->states);
    hx_samples_close(&state->samples);
    hx_frames_close(&state->frames);
}

#define FETCH_HANDLER(what)                                                                                            \
    static hx_status fetch_##what(hx_request *request, hx_error *error) {                                              \
        return hx_request_read_job(request, put_##what, error);                                                        \
    }                                                                                                                  \
    const hx_handler hx_handle_fetch_##what = {                                                                        \
        .steps = HX_STEPS(HX_HELPER(fetch_##what)), .state_bytes = sizeof(fetching), .close = close_fetching}

/* The first sample that is asked for shows what named series they all have. */
static hx_status measure_sample(hx_request *request, hx_store *reader, const hx_job_record *job, size_t *bytes,
                                hx_error *error) {
    hx_samples *first = &((fetching *)request->state)->samples;
    *bytes = hx_sample_bytes((int32_t)job->replicas, (int32_t)job->state_count);
    const hx_page page = hx_request_page(request, job->samples, (int64_t)*bytes);
    HX_TRY(hx_store_read_samples(reader, job, page.start, MIN(page.count, 1), first, error));
    for (int i = 0; i < first->series_count; i++)
        *bytes += first->series[i].row_bytes;
    hx_samples_close(first);
    return HX_OK;
}

static hx_status put_samples(hx_request *request, hx_store *reader, const hx_job_record *job, hx_error *error) {
    hx_samples *samples = &((fetching *)request->state)->samples;
    hx_writer *reply = &request->reply;
    size_t sample_bytes = 0;
    HX_TRY(measure_sample(request, reader, job, &sample_bytes, error));
    const hx_page part = hx_request_page(request, job->samples, (int64_t)sample_bytes);
    HX_TRY(hx_store_read_samples(reader, job, part.start, part.count, samples, error));
    const size_t rows = (size_t)(part.count * job->replicas);
    const size_t pairs = (size_t)(part.count * (job->state_count - 1));
    hx_put_page(reply, part, job->samples);
    hx_put_bin(reply, "reduced_energies", samples->reduced_energies, rows * (size_t)job->state_count * sizeof(double));
    hx_put_bin(reply, "states", samples->states, rows * sizeof(int32_t));
    hx_put_bin(reply, "potential_energies", samples->potential_energies, rows * sizeof(double));
    hx_put_bin(reply, "kinetic_energies", samples->kinetic_energies, rows * sizeof(double));
    hx_put_bin(reply, "volumes", samples->volumes, rows * sizeof(double));
    hx_put_bin(reply, "swaps_proposed", samples->swaps_proposed, pairs * sizeof(int32_t));
    hx_put_bin(reply, "swaps_accepted", samples->swaps_accepted, pairs * sizeof(int32_t));
    hx_begin_map(reply, "series");
    for (const hx_series *series = samples->series; series < samples->series + samples->series_count; series++)
        hx_put_bin(reply, series->name, series->data, (size_t)part.count * series->row_bytes);
    hx_end(reply);
    return HX_OK;
}

FETCH_HANDLER(samples);

static hx_status read_track(const hx_request *request, const hx_job_record *job, int32_t *track, hx_error *error) {
    const int64_t number = hx_as_int(hx_field_of(request, "track"), 0);
    if (number >= job->replicas)
        return hx_fail_field(error, HX_BAD_REQUEST, "track", "the job's are 0 to %" PRId64, job->replicas - 1);
    *track = (int32_t)number;
    return HX_OK;
}

static hx_status put_frames(hx_request *request, hx_store *reader, const hx_job_record *job, hx_error *error) {
    hx_frames *frames = &((fetching *)request->state)->frames;
    hx_writer *reply = &request->reply;
    int32_t track = 0;
    HX_TRY(read_track(request, job, &track, error));
    const size_t frame_bytes = (size_t)job->frame_atoms * sizeof(float[3]);
    const hx_page part =
        hx_request_page(request, job->frames, (int64_t)(frame_bytes + sizeof(hx_box) + sizeof(int64_t)));
    HX_TRY(hx_store_read_frames(reader, job, track, part.start, part.count, frames, error));
    hx_put_page(reply, part, job->frames);
    hx_put_int(reply, "atoms", job->frame_atoms);
    hx_put_bin(reply, "samples", frames->samples, (size_t)part.count * sizeof(int64_t));
    hx_put_bin(reply, "boxes", frames->boxes, (size_t)part.count * sizeof(hx_box));
    hx_put_bin(reply, "positions", frames->positions, (size_t)part.count * frame_bytes);
    return HX_OK;
}

FETCH_HANDLER(frames);

static hx_status put_state(hx_writer *reply, const char *states, int32_t index, hx_error *error) {
    const char *end = states + strlen(states);
    for (int32_t i = 0; i < index; i++)
        json_decref(hx_next_stored_state(&states, end));
    json_t *state = hx_next_stored_state(&states, end);
    if (!state)
        return hx_fail(error, HX_STORAGE_FAILED, "the stored states cannot be read");
    hx_put_json_members(reply, state);
    json_decref(state);
    return HX_OK;
}

static hx_status put_last(hx_request *request, hx_store *reader, const hx_job_record *job, hx_error *error) {
    fetching *state = request->state;
    hx_writer *reply = &request->reply;
    const hx_saved_run *saved = NULL;
    int32_t track = 0;
    HX_TRY(read_track(request, job, &track, error));
    HX_TRY(hx_request_read_ladder(request, reader, job->id, 2, &state->states, error));
    HX_TRY(hx_store_read_last(reader, job->id, &saved, error));
    int32_t index = 0;
    while (index < saved->replica_count &&
           hx_walker_track(&saved->walkers[saved->walker_of[index]], (int32_t)job->state_count) != track)
        index++;
    if (index == saved->replica_count)
        return hx_fail(error, HX_STORAGE_FAILED, "the checkpoint of job %" PRId64 " lacks this track", job->id);
    const hx_saved_walker *replica = &saved->walkers[saved->walker_of[index]];
    hx_put_int(reply, "replica", index);
    hx_put_int(reply, "state", replica->state);
    HX_TRY(put_state(reply, state->states, replica->state, error));
    hx_put_int(reply, "step", replica->data.step);
    hx_put_real(reply, "time", (double)replica->data.step * job->timestep);
    hx_put_bin(reply, "box", &replica->data.box, sizeof(hx_box));
    hx_put_bin(reply, "positions", replica->data.positions, (size_t)saved->atom_count * sizeof(double[3]));
    hx_put_bin(reply, "velocities", replica->data.velocities, (size_t)saved->atom_count * sizeof(double[3]));
    return HX_OK;
}

FETCH_HANDLER(last);

static hx_status put_input(hx_request *request, hx_store *reader, const hx_job_record *job, hx_error *error) {
    char name[HX_NAME_BYTES];
    hx_piece piece;
    const hx_page part = hx_request_page(request, INT64_MAX, 1);
    HX_TRY(hx_store_read_input(reader, job->id, hx_copy_text(hx_field_of(request, "input"), name, sizeof name),
                               (size_t)part.start, (size_t)part.count, &piece, error));
    hx_put_page(&request->reply, (hx_page){MIN(part.start, (int64_t)piece.total), (int64_t)piece.size},
                (int64_t)piece.total);
    hx_put_bin(&request->reply, "data", piece.data, piece.size);
    free(piece.data);
    return HX_OK;
}

FETCH_HANDLER(input);
