/* The portable part of a checkpoint: a preamble, then tagged sections. Users' databases hold these layouts, so a
 * section never changes: new data gets a new tag. Versions 1 and 2 had a fixed layout, which is still read. */
#include "sampling/checkpoint.h"

#include "model/frame.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { VERSION = 3 };
static const char MAGIC[8] = "hrexckpt";

/* The sections that every checkpoint starts with, in this order. The sampler's follow. */
enum { RUN, WALKERS, NUMBERS, VECTORS, COUNTERS, COMMON_SECTIONS };
static const char *const TAGS[COMMON_SECTIONS] = {"run", "walkers", "replica numbers", "vectors", "counters"};

typedef struct {
    char magic[8];
    int32_t version;
    int32_t section_count;
} stored_preamble;

typedef struct {
    int32_t atom_count;
    int32_t walker_count;
    int64_t prepared;
    int64_t iterations;
    double seconds[4];
} stored_run;

typedef struct {
    int32_t state;
    int32_t next_state;
    int64_t retries;
    int64_t step;
    double box[3][3];
    double volume_steps[3];
    int32_t attempted[3];
    int32_t accepted[3];
} stored_walker;

typedef struct {
    int32_t replica;
    int32_t next_replica;
    int32_t hidden_retries;
} stored_numbers;

typedef struct {
    char magic[8];
    int32_t version;
    int32_t atom_count;
    int32_t replica_count;
    int32_t prepared;
    int64_t iterations;
    double seconds[4];
} fixed_layout_header;

static_assert(sizeof(stored_preamble) == 16 && sizeof(stored_run) == 56 && sizeof(stored_walker) == 144 &&
                  sizeof(stored_numbers) == 12 && sizeof(hx_counter) == 32 && sizeof(fixed_layout_header) == 64,
              "the stored layouts have no padding");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "checkpoints are little-endian");

void hx_checkpoint_close(hx_checkpoint *checkpoint) {
    free(checkpoint->portable);
    free(checkpoint->engine);
    *checkpoint = (hx_checkpoint){0};
}

const char *hx_run_phase_name(hx_run_phase phase) {
    static const char *const names[] = {"scouting", "minimization", "equilibration", "sampling", "finished"};
    return names[phase];
}

static size_t walker_vector_bytes(int32_t atom_count) {
    return (size_t)atom_count * 6 * sizeof(double);
}

hx_status hx_saved_run_init(hx_saved_run *saved, int32_t atom_count, int32_t walker_count, hx_error *error) {
    *saved = (hx_saved_run){
        .atom_count = atom_count,
        .walker_count = walker_count,
        .walkers = calloc(walker_count, sizeof(hx_saved_walker)),
        .vectors = calloc(walker_count, walker_vector_bytes(atom_count)),
        .walker_of = calloc(walker_count, sizeof(int32_t)),
    };
    if (!saved->walkers || !saved->vectors || !saved->walker_of) {
        hx_saved_run_close(saved);
        hx_fail(error, HX_OUT_OF_MEMORY, "no memory for %d replicas of %d atoms", walker_count, atom_count);
        return HX_OUT_OF_MEMORY;
    }
    for (int32_t i = 0; i < walker_count; i++) {
        hx_saved_walker *walker = &saved->walkers[i];
        walker->state = walker->next_state = walker->replica = walker->next_replica = HX_NONE;
        walker->data.positions = saved->vectors + (size_t)i * atom_count * 6;
        walker->data.velocities = walker->data.positions + (size_t)atom_count * 3;
    }
    return HX_OK;
}

void hx_saved_run_close(hx_saved_run *saved) {
    free(saved->walkers);
    free(saved->vectors);
    free(saved->walker_of);
    hx_sections_close(&saved->sections);
    *saved = (hx_saved_run){0};
}

/* ---- Packing ---- */

static stored_walker pack_walker(const hx_saved_walker *walker) {
    const hx_replica_data *data = &walker->data;
    stored_walker stored = {
        .state = walker->state, .next_state = walker->next_state, .retries = walker->retries, .step = data->step};
    memcpy(stored.box, data->box.vectors, sizeof stored.box);
    memcpy(stored.volume_steps, data->barostat.volume_steps, sizeof stored.volume_steps);
    memcpy(stored.attempted, data->barostat.attempted, sizeof stored.attempted);
    memcpy(stored.accepted, data->barostat.accepted, sizeof stored.accepted);
    return stored;
}

static hx_status pack_walkers(const hx_saved_run *saved, hx_sections *sections, hx_error *error) {
    const hx_saved_walker *end = saved->walkers + saved->walker_count;
    const size_t vector_bytes = walker_vector_bytes(saved->atom_count);
    size_t with_data = 0;
    char *cursor = NULL;
    HX_TRY(hx_sections_extend(sections, TAGS[WALKERS], saved->walker_count * sizeof(stored_walker), &cursor, error));
    for (const hx_saved_walker *walker = saved->walkers; walker < end; walker++) {
        const stored_walker stored = pack_walker(walker);
        cursor = mempcpy(cursor, &stored, sizeof stored);
        with_data += walker->state != HX_NONE;
    }
    HX_TRY(hx_sections_extend(sections, TAGS[NUMBERS], saved->walker_count * sizeof(stored_numbers), &cursor, error));
    for (const hx_saved_walker *walker = saved->walkers; walker < end; walker++) {
        const stored_numbers stored = {walker->replica, walker->next_replica, walker->hidden_retries};
        cursor = mempcpy(cursor, &stored, sizeof stored);
    }
    HX_TRY(hx_sections_extend(sections, TAGS[VECTORS], with_data * vector_bytes, &cursor, error));
    for (const hx_saved_walker *walker = saved->walkers; walker < end; walker++)
        if (walker->state != HX_NONE)
            cursor = mempcpy(cursor, walker->data.positions, vector_bytes);
    return HX_OK;
}

/* `sections` starts with room for the preamble. */
static hx_status pack(const hx_saved_run *saved, hx_sections *sections, hx_error *error) {
    const hx_run_times *times = &saved->seconds;
    const stored_run run = {
        .atom_count = saved->atom_count,
        .walker_count = saved->walker_count,
        .prepared = saved->prepared,
        .iterations = saved->iterations,
        .seconds = {times->minimization, times->equilibration, times->sampling, times->exchange},
    };
    stored_preamble preamble = {.version = VERSION, .section_count = COMMON_SECTIONS};
    HX_TRY(hx_sections_add(sections, TAGS[RUN], &run, sizeof run, error));
    HX_TRY(pack_walkers(saved, sections, error));
    HX_TRY(hx_sections_add(sections, TAGS[COUNTERS], saved->counters.items, saved->counters.count * sizeof(hx_counter),
                           error));
    hx_section own;
    for (size_t offset = 0; hx_sections_next(&saved->sections, &offset, &own); preamble.section_count++)
        HX_TRY(hx_sections_add(sections, own.tag, own.data, own.size, error));
    memcpy(preamble.magic, MAGIC, sizeof MAGIC);
    memcpy(sections->bytes, &preamble, sizeof preamble);
    return HX_OK;
}

hx_status hx_saved_run_pack(const hx_saved_run *saved, hx_checkpoint *checkpoint, hx_error *error) {
    hx_sections sections = {.size = sizeof(stored_preamble)};
    if (pack(saved, &sections, error) != HX_OK) {
        hx_sections_close(&sections);
        return error->status;
    }
    checkpoint->portable = sections.bytes;
    checkpoint->portable_size = sections.size;
    return HX_OK;
}

/* ---- Unpacking ---- */

static hx_status refuse_size(hx_error *error) {
    return hx_fail(error, HX_STORAGE_FAILED, "the checkpoint is damaged: its header does not fit its size");
}

static hx_status refuse_walker(int32_t walker, hx_error *error) {
    return hx_fail(error, HX_STORAGE_FAILED, "the checkpoint is damaged in replica %d", walker);
}

static bool unpack_walker(const char *bytes, hx_saved_walker *walker) {
    stored_walker stored;
    memcpy(&stored, bytes, sizeof stored);
    hx_replica_data *data = &walker->data;
    walker->state = stored.state;
    walker->next_state = stored.next_state;
    walker->retries = (int32_t)stored.retries;
    data->step = stored.step;
    memcpy(data->box.vectors, stored.box, sizeof stored.box);
    memcpy(data->barostat.volume_steps, stored.volume_steps, sizeof stored.volume_steps);
    memcpy(data->barostat.attempted, stored.attempted, sizeof stored.attempted);
    memcpy(data->barostat.accepted, stored.accepted, sizeof stored.accepted);
    return stored.state >= HX_NONE && stored.next_state >= HX_NONE &&
           (stored.state != HX_NONE || stored.next_state == HX_NONE) && stored.retries >= 0 &&
           stored.retries <= UINT16_MAX;
}

/* What all versions have. */
static hx_status unpack_run(const stored_run *run, hx_section walkers, hx_section vectors, hx_saved_run *saved,
                            hx_error *error) {
    const size_t vector_bytes = walker_vector_bytes(run->atom_count);
    if (run->atom_count < 1 || run->walker_count < 1 || run->iterations < 0 ||
        walkers.size != run->walker_count * sizeof(stored_walker) || vectors.size < vector_bytes)
        return refuse_size(error);
    HX_TRY(hx_saved_run_init(saved, run->atom_count, run->walker_count, error));
    saved->prepared = run->prepared != 0;
    saved->iterations = run->iterations;
    saved->seconds = (hx_run_times){run->seconds[0], run->seconds[1], run->seconds[2], run->seconds[3]};
    size_t offset = 0;
    for (int32_t i = 0; i < run->walker_count; i++) {
        hx_saved_walker *walker = &saved->walkers[i];
        if (!unpack_walker(walkers.data + i * sizeof(stored_walker), walker))
            return refuse_walker(i, error);
        if (walker->state == HX_NONE)
            continue;
        if (vectors.size - offset < vector_bytes)
            return refuse_size(error);
        memcpy(walker->data.positions, vectors.data + offset, vector_bytes);
        offset += vector_bytes;
        if (hx_check_finite_vectors(walker->data.positions, run->atom_count, "positions", error) != HX_OK ||
            hx_check_finite_vectors(walker->data.velocities, run->atom_count, "velocities", error) != HX_OK)
            return refuse_walker(i, error);
    }
    return offset == vectors.size ? HX_OK : refuse_size(error);
}

/* Versions 1 and 2: a header, the walkers, their vectors, and in version 2 the values of seven counters. */
static hx_status unpack_fixed_layout(const char *bytes, size_t size, hx_saved_run *saved, hx_error *error) {
    static const char *const counters[] = {"local_moves",    "local_free_atoms", "water_chains",  "water_inside",
                                           "water_proposed", "water_passed",     "water_accepted"};
    fixed_layout_header header;
    if (size < sizeof header)
        return refuse_size(error);
    memcpy(&header, bytes, sizeof header);
    const size_t counter_count = header.version == 2 ? sizeof counters / sizeof *counters : 0;
    const hx_section walkers = {.data = bytes + sizeof header,
                                .size = (size_t)MAX(header.replica_count, 0) * sizeof(stored_walker)};
    const size_t other_bytes = sizeof header + walkers.size + counter_count * sizeof(int64_t);
    if (size < other_bytes)
        return refuse_size(error);
    const hx_section vectors = {.data = walkers.data + walkers.size, .size = size - other_bytes};
    stored_run run = {header.atom_count, header.replica_count, header.prepared, header.iterations, {0}};
    memcpy(run.seconds, header.seconds, sizeof run.seconds);
    HX_TRY(unpack_run(&run, walkers, vectors, saved, error));
    for (int32_t i = 0; i < saved->walker_count; i++)
        saved->walkers[i].replica = saved->walkers[i].next_replica = i;
    for (size_t i = 0; i < counter_count; i++) {
        int64_t value = 0;
        memcpy(&value, vectors.data + vectors.size + i * sizeof value, sizeof value);
        hx_counters_add(&saved->counters, counters[i], value);
    }
    return HX_OK;
}

static hx_status unpack_common_sections(const hx_section *common, hx_saved_run *saved, hx_error *error) {
    stored_run run;
    if (common[RUN].size != sizeof run)
        return refuse_size(error);
    memcpy(&run, common[RUN].data, sizeof run);
    HX_TRY(unpack_run(&run, common[WALKERS], common[VECTORS], saved, error));
    if (common[NUMBERS].size != run.walker_count * sizeof(stored_numbers))
        return refuse_size(error);
    for (int32_t i = 0; i < run.walker_count; i++) {
        stored_numbers numbers;
        memcpy(&numbers, common[NUMBERS].data + i * sizeof numbers, sizeof numbers);
        saved->walkers[i].replica = numbers.replica;
        saved->walkers[i].next_replica = numbers.next_replica;
        saved->walkers[i].hidden_retries = numbers.hidden_retries;
    }
    for (size_t i = 0; i < common[COUNTERS].size / sizeof(hx_counter); i++) {
        hx_counter counter;
        memcpy(&counter, common[COUNTERS].data + i * sizeof counter, sizeof counter);
        hx_counters_add(&saved->counters, counter.name, counter.value);
    }
    return HX_OK;
}

static hx_status unpack_sections(const hx_sections *sections, int32_t count, hx_saved_run *saved, hx_error *error) {
    hx_section common[COMMON_SECTIONS];
    size_t offset = sizeof(stored_preamble);
    for (int i = 0; i < COMMON_SECTIONS; i++)
        if (!hx_sections_next(sections, &offset, &common[i]) || strcmp(common[i].tag, TAGS[i]) != 0)
            return refuse_size(error);
    HX_TRY(unpack_common_sections(common, saved, error));
    for (int32_t i = COMMON_SECTIONS; i < count; i++) {
        hx_section own;
        if (!hx_sections_next(sections, &offset, &own))
            return refuse_size(error);
        HX_TRY(hx_sections_add(&saved->sections, own.tag, own.data, own.size, error));
    }
    return offset == sections->size ? HX_OK : refuse_size(error);
}

/* The replicas' numbers run from 0, and each is carried by one walker. */
static hx_status find_replicas(hx_saved_run *saved, hx_error *error) {
    for (int32_t i = 0; i < saved->walker_count; i++) {
        saved->replica_count += saved->walkers[i].replica != HX_NONE;
        saved->walker_of[i] = HX_NONE;
    }
    for (int32_t i = 0; i < saved->walker_count; i++) {
        const int32_t replica = saved->walkers[i].replica;
        if (replica == HX_NONE)
            continue;
        if (replica < 0 || replica >= saved->replica_count || saved->walker_of[replica] != HX_NONE ||
            saved->walkers[i].state == HX_NONE)
            return refuse_walker(i, error);
        saved->walker_of[replica] = i;
    }
    return HX_OK;
}

static hx_status unpack(const void *portable, size_t size, hx_saved_run *saved, hx_error *error) {
    stored_preamble preamble;
    if (size < sizeof preamble || memcmp(portable, MAGIC, sizeof MAGIC) != 0)
        return hx_fail(error, HX_STORAGE_FAILED, "the checkpoint is damaged: it has no header");
    memcpy(&preamble, portable, sizeof preamble);
    if (preamble.version > VERSION)
        return hx_fail(error, HX_UNSUPPORTED, "the checkpoint has version %d, from a later release of hrexd",
                       preamble.version);
    if (preamble.version < 1)
        return refuse_size(error);
    if (preamble.version < 3)
        HX_TRY(unpack_fixed_layout(portable, size, saved, error));
    else
        HX_TRY(unpack_sections(&(hx_sections){(char *)portable, size}, preamble.section_count, saved, error));
    return find_replicas(saved, error);
}

hx_status hx_saved_run_unpack(const void *portable, size_t size, hx_saved_run *saved, hx_error *error) {
    *saved = (hx_saved_run){0};
    const hx_status status = unpack(portable, size, saved, error);
    if (status != HX_OK)
        hx_saved_run_close(saved);
    return status;
}

void hx_saved_run_digest(const hx_saved_run *saved, char digest[HX_DIGEST_BYTES]) {
    XXH3_state_t hasher;
    XXH3_INITSTATE(&hasher);
    XXH3_128bits_reset(&hasher);
    for (int32_t i = 0; i < saved->replica_count; i++)
        XXH3_128bits_update(&hasher, saved->walkers[saved->walker_of[i]].data.positions,
                            walker_vector_bytes(saved->atom_count));
    for (int32_t i = 0; i < saved->replica_count; i++)
        XXH3_128bits_update(&hasher, &saved->walkers[saved->walker_of[i]].state, sizeof(int32_t));
    const XXH128_hash_t hash = XXH3_128bits_digest(&hasher);
    (void)snprintf(digest, HX_DIGEST_BYTES, "%016llx%016llx", (unsigned long long)hash.high64,
                   (unsigned long long)hash.low64);
}
