#include "driver.h"

#include "check.h"
#include "late_outputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void write_forces(FILE *xml, const toy *description) {
    fprintf(
        xml,
        "<Force type='CustomBondForce' version='3' forceGroup='0' usesPeriodic='0' energy='%s'><PerBondParameters/>"
        "<GlobalParameters><Parameter name='k' default='1'/></GlobalParameters><EnergyParameterDerivatives/><Bonds>",
        description->bond_energy);
    for (int i = 0; i < description->molecules; i++)
        fprintf(xml, "<Bond p1='%d' p2='%d'/>", 2 * i, 2 * i + 1);
    fprintf(xml, "</Bonds></Force>");
    if (description->cutoff > 0) {
        fprintf(
            xml,
            "<Force type='NonbondedForce' version='4' forceGroup='0' method='2' cutoff='%g' useSwitchingFunction='0' "
            "switchingDistance='-1' ewaldTolerance='.0005' rfDielectric='78.3' dispersionCorrection='0' alpha='0' "
            "nx='0' ny='0' nz='0' ljAlpha='0' ljnx='0' ljny='0' ljnz='0' recipForceGroup='-1' "
            "exceptionsUsePeriodic='0' includeDirectSpace='1'><GlobalParameters/><ParticleOffsets/>"
            "<ExceptionOffsets/><Particles>",
            description->cutoff);
        for (int i = 0; i < 2 * description->molecules + 3 * description->waters; i++)
            fprintf(xml, "<Particle q='0' sig='.1' eps='0'/>");
        fprintf(xml, "</Particles><Exceptions/></Force>");
    }
    if (description->barostat)
        fprintf(xml, "<Force type='MonteCarloBarostat' version='1' forceGroup='0' frequency='2' pressure='1' "
                     "temperature='300' randomSeed='0'/>");
}

static hx_system *parse_toy(const toy *description) {
    char *text = NULL;
    size_t size = 0;
    FILE *xml = open_memstream(&text, &size);
    fprintf(xml,
            "<System type='System' version='1' openmmVersion='8.2'><PeriodicBoxVectors><A x='%g' y='0' z='0'/>"
            "<B x='0' y='%g' z='0'/><C x='0' y='0' z='%g'/></PeriodicBoxVectors><Particles>",
            description->edge, description->edge, description->edge);
    for (int i = 0; i < description->molecules; i++)
        fprintf(xml, "<Particle mass='12'/><Particle mass='4'/>");
    for (int i = 0; i < description->waters; i++)
        fprintf(xml, "<Particle mass='16'/><Particle mass='1'/><Particle mass='1'/>");
    fprintf(xml, "</Particles><Constraints>");
    for (int i = 0, first = 2 * description->molecules; i < 3 * description->waters; i++)
        fprintf(xml, "<Constraint p1='%d' p2='%d' d='%g'/>", first + i, first + i / 3 * 3 + (i + 1) % 3,
                i % 3 == 1 ? 0.16 : 0.1);
    fprintf(xml, "</Constraints><Forces>");
    write_forces(xml, description);
    fprintf(xml, "</Forces></System>");
    fclose(xml);
    hx_system *system = NULL;
    assert_ok(hx_system_parse(text, size, &hx_default_model_limits, &system, &error));
    free(text);
    return system;
}

void bench_open_system(bench *setup, hx_system *system) {
    *setup = (bench){.system = system};
    late_outputs_begin(setup->system->atom_count);
    assert_ok(hx_device_open("cpu", &(hx_device_options){.threads = 1}, &setup->device, &error));
    const hx_context_options options = {.precision = HX_PRECISION_DOUBLE};
    assert_ok(hx_context_open(setup->device, setup->system, &options, &setup->context, &error));
    setup->start = (hx_run_start){.positions = setup->positions[0], .box = setup->system->default_box};
}

void bench_open(bench *setup, const toy *description) {
    bench_open_system(setup, parse_toy(description));
    for (int atom = 0; atom < setup->system->atom_count; atom++) {
        setup->positions[atom][0] = 0.3 * atom;
        setup->positions[atom][1] = 0.1 * (atom % 3);
    }
    for (int oxygen = 2 * description->molecules; oxygen < setup->system->atom_count; oxygen += 3) {
        const double x = setup->positions[oxygen][0];
        const double water[3][3] = {{x, 0, 0}, {x + 0.06, 0.08, 0}, {x + 0.06, -0.08, 0}};
        memcpy(setup->positions + oxygen, water, sizeof water);
    }
}

void bench_add_state(bench *setup, double temperature, double pressure, double k) {
    assert_ok(hx_state_create(setup->system, temperature, pressure, &k, &setup->states[setup->state_count++], &error));
}

void bench_close(bench *setup) {
    hx_context_close(setup->context);
    hx_device_close(setup->device);
    for (int32_t i = 0; i < setup->state_count; i++)
        hx_state_free(setup->states[i]);
    hx_system_free(setup->system);
}

static void fold(uint64_t *hash, const void *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        *hash = *hash * 1099511628211U + ((const unsigned char *)data)[i];
}

static void keep_frames(hx_frames *frames, record *kept) {
    const size_t floats = (size_t)frames->track_count * frames->atom_count * 3;
    for (int64_t i = 0; i < frames->count; i++) {
        fold(&kept->frame_hash, frames->samples + i, sizeof(int64_t));
        fold(&kept->frame_hash, frames->boxes + i * frames->track_count, frames->track_count * sizeof(hx_box));
        fold(&kept->frame_hash, frames->positions + i * floats, floats * sizeof(float));
    }
    kept->frame_count += frames->count;
    if (frames->count > 0) {
        hx_frames_close(&kept->last_frames);
        kept->last_frames = *frames;
        *frames = (hx_frames){0};
    }
}

static void append_rows(void *to, const hx_samples *kept, const void *from, const hx_samples *more, size_t row_bytes) {
    memcpy((char *)to + kept->count * row_bytes, from, more->count * row_bytes);
}

static void keep_samples(const hx_samples *more, hx_samples *kept) {
    const size_t replicas = (size_t)kept->replica_count, pairs = (size_t)kept->sampled_count - 1;
    if (more->count == 0)
        return;
    for (int i = kept->series_count; i < more->series_count; i++)
        assert_ok(hx_samples_add_series(kept, more->series[i].name, more->series[i].row_bytes, &error));
    assert_ok(hx_samples_reserve(kept, kept->count + more->count, &error));
    append_rows(kept->reduced_energies, kept, more->reduced_energies, more,
                replicas * kept->state_count * sizeof(double));
    append_rows(kept->states, kept, more->states, more, replicas * sizeof(int32_t));
    append_rows(kept->potential_energies, kept, more->potential_energies, more, replicas * sizeof(double));
    append_rows(kept->kinetic_energies, kept, more->kinetic_energies, more, replicas * sizeof(double));
    append_rows(kept->volumes, kept, more->volumes, more, replicas * sizeof(double));
    append_rows(kept->swaps_proposed, kept, more->swaps_proposed, more, pairs * sizeof(int32_t));
    append_rows(kept->swaps_accepted, kept, more->swaps_accepted, more, pairs * sizeof(int32_t));
    for (int i = 0; i < kept->series_count; i++)
        append_rows(kept->series[i].data, kept, more->series[i].data, more, kept->series[i].row_bytes);
    kept->count += more->count;
}

static void keep_output(hx_run_output *output, record *kept) {
    assert_int_equal(output->samples.first, kept->samples.count);
    keep_samples(&output->samples, &kept->samples);
    keep_frames(&output->frames, kept);
    assert_true(kept->retry_count + output->retry_count <= MOST_RETRIES);
    for (int32_t i = 0; i < output->retry_count; i++)
        kept->retries[kept->retry_count++] = output->retries[i];
    kept->warning_count += output->warnings.count;
    hx_sections_close(&kept->findings);
    kept->findings = output->findings;
    output->findings = (hx_sections){0};
    hx_checkpoint_close(&kept->checkpoint);
    kept->checkpoint = output->checkpoint;
    output->checkpoint = (hx_checkpoint){0};
    hx_run_output_close(output);
}

static void perform(bench *setup, hx_run *run, const hx_run_work *work, const habits *owner, int piece) {
    /* A checkpoint does not keep part of an energy matrix, so one that is always stopped part way would never fill. */
    const bool whole = owner->slice == 0 || (work->kind == HX_WORK_ENERGIES && owner->restart_every == 1);
    const int32_t amount = whole || work->amount < owner->slice ? work->amount : owner->slice;
    assert_true(amount >= 1 && work->replica_count >= 1);
    if (work->kind == HX_WORK_STEPS && piece % 2) {
        assert_ok(hx_context_step(setup->context, work->replicas, work->replica_count, amount, NULL, &error));
        hx_run_stepped(run, amount);
    } else {
        assert_ok(hx_run_queue(run, (hx_part){0, work->replica_count}, amount, &error));
    }
}

static bool is_due(int piece, int period) {
    return period > 0 && piece % period == 0;
}

/* Returns whether the run was stopped for good. */
static bool drive_to_end(bench *setup, hx_run *run, const habits *owner, record *kept) {
    for (int piece = 0;;) {
        hx_run_work work;
        hx_run_output output;
        assert_ok(hx_run_next(run, &work, &error));
        if (hx_run_take_output(run, &output))
            keep_output(&output, kept);
        if (work.kind == HX_WORK_END)
            return owner->stop_after > 0 && piece >= owner->stop_after;
        if (work.kind == HX_WORK_WAIT) {
            assert_ok(hx_context_wait(setup->context, work.mark, &error));
            continue;
        }
        perform(setup, run, &work, owner, ++piece);
        if (is_due(piece, owner->output_every))
            hx_run_request_output(run);
        if (is_due(piece, owner->restart_every) || is_due(piece, owner->stop_after))
            hx_run_stop(run);
    }
}

void drive(bench *setup, const hx_run_spec *spec, const habits *owner, record *kept) {
    if (!kept->checkpoint.portable)
        kept->samples = hx_samples_empty(spec->replica_count, spec->state_count, spec->sampled_count);
    for (bool over = false; !over;) {
        hx_run *run = NULL;
        if (kept->checkpoint.portable)
            assert_ok(hx_run_resume(setup->context, spec, &kept->checkpoint, &run, &error));
        else
            assert_ok(hx_run_open(setup->context, spec, &setup->start, &run, &error));
        over = drive_to_end(setup, run, owner, kept);
        kept->outcome.status = hx_run_outcome(run, &kept->outcome);
        kept->progress = hx_run_describe(run);
        over |= kept->outcome.status != HX_CANCELLED;
        hx_run_close(run);
    }
    if (!kept->checkpoint.portable)
        return;
    hx_saved_run saved;
    assert_ok(hx_saved_run_unpack(kept->checkpoint.portable, kept->checkpoint.portable_size, &saved, &error));
    hx_saved_run_digest(&saved, kept->digest);
    hx_saved_run_close(&saved);
}

void assert_same_records(const record *a, const record *b) {
    const size_t rows = (size_t)a->samples.count * a->samples.replica_count;
    const size_t swaps = (size_t)a->samples.count * (a->samples.sampled_count - 1);
    assert_int_equal(a->outcome.status, b->outcome.status);
    assert_string_equal(a->digest, b->digest);
    assert_int_equal(a->samples.count, b->samples.count);
    assert_memory_equal(a->samples.reduced_energies, b->samples.reduced_energies,
                        rows * a->samples.state_count * sizeof(double));
    assert_memory_equal(a->samples.states, b->samples.states, rows * sizeof(int32_t));
    assert_memory_equal(a->samples.kinetic_energies, b->samples.kinetic_energies, rows * sizeof(double));
    assert_memory_equal(a->samples.volumes, b->samples.volumes, rows * sizeof(double));
    assert_memory_equal(a->samples.swaps_accepted, b->samples.swaps_accepted, swaps * sizeof(int32_t));
    assert_memory_equal(&a->progress.counters, &b->progress.counters, sizeof(hx_counters));
    assert_int_equal(a->samples.series_count, b->samples.series_count);
    for (int i = 0; i < a->samples.series_count; i++)
        assert_memory_equal(a->samples.series[i].data, b->samples.series[i].data,
                            a->samples.count * a->samples.series[i].row_bytes);
    assert_int_equal(a->frame_count, b->frame_count);
    assert_int_equal(a->frame_hash, b->frame_hash);
    assert_int_equal(a->retry_count, b->retry_count);
    for (int32_t i = 0; i < a->retry_count; i++) {
        assert_int_equal(a->retries[i].replica, b->retries[i].replica);
        assert_int_equal(a->retries[i].step, b->retries[i].step);
        assert_int_equal(a->retries[i].atom, b->retries[i].atom);
    }
}

void record_close(record *kept) {
    hx_samples_close(&kept->samples);
    hx_frames_close(&kept->last_frames);
    hx_checkpoint_close(&kept->checkpoint);
    hx_sections_close(&kept->findings);
    *kept = (record){0};
}
