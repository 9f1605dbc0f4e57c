#include "base/build.h"
#include "mixture.h"
#include "model/forces/pme_grid.h"
#include "model/ladder.h"
#include "variants.h"

#include <archive.h>
#include <archive_entry.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FIXTURES = 128 };

typedef struct {
    fixture fixture;
    hx_ladder ladder;
    bool complete;
} kept_fixture;

static kept_fixture fixtures[MOST_FIXTURES];
static int fixture_count;
static hx_arena *kept;

static void *keep(const void *bytes, size_t size) {
    void *copy = hx_arena_allocate(&kept, size);
    assert_non_null(copy);
    return memcpy(copy, bytes, size);
}

char *read_case_file(const char *name, const char *file, size_t *size) {
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_filter_gzip(archive);
    archive_read_support_format_raw(archive);
    char *text = NULL, *copy = NULL, block[1 << 16];
    if (archive_read_open_filename(archive, phrase("%s/%s/%s", suite.cases, name, file), sizeof block) == ARCHIVE_OK &&
        archive_read_next_header(archive, &entry) == ARCHIVE_OK) {
        FILE *out = open_memstream(&text, size);
        for (la_ssize_t got; (got = archive_read_data(archive, block, sizeof block)) > 0;)
            fwrite(block, 1, got, out);
        fclose(out);
        copy = memcpy(scratch(*size + 1, 1), text, *size);
    }
    free(text);
    archive_read_free(archive);
    return copy;
}

static void set_ladder(kept_fixture *made, const char *text, const hx_frame *frame) {
    hx_table *table = NULL;
    if (text)
        assert_ok(hx_table_parse(text, strlen(text), &hx_default_model_limits, &table, &last_error));
    const hx_ladder_sources sources = {.table = table, .frame = frame, .temperature = NAN, .pressure = NAN};
    assert_ok(hx_ladder_create(made->fixture.system, &sources, &made->ladder, &last_error));
    hx_table_free(table);
    made->fixture.state_count = made->ladder.count;
    made->fixture.states = made->ladder.states;
}

/* Keeps the frame as the fixture's start, with thermal velocities. */
static void set_start(fixture *f, const rig *cpu, hx_replica_data frame) {
    const hx_system *system = f->system;
    real3 *velocities = scratch(system->atom_count, sizeof(real3));
    for (int32_t atom = 0; atom < system->atom_count; atom++)
        if (system->masses[atom] > 0)
            velocities[atom] =
                hx_scale(random_vector(4, atom), sqrt(HX_BOLTZMANN * f->states[0]->temperature / system->masses[atom]));
    frame.velocities = (double *)velocities;
    const hx_replica_id id = add_replica(cpu, &frame, 0, usual_dynamics(f, 0));
    assert_ok(hx_context_constrain(cpu->context, &id, 1, &last_error));
    assert_healthy(cpu, id);
    const hx_replica_data constrained = read_replica(cpu, id);
    f->start = (hx_replica_data){.positions = keep(constrained.positions, system->atom_count * sizeof(real3)),
                                 .velocities = keep(constrained.velocities, system->atom_count * sizeof(real3)),
                                 .box = constrained.box};
}

/* A tolerance of 0 pins what the System has. */
static void set_ewald_tolerance(hx_system *system, double tolerance) {
    if (system->nonbonded_index < 0)
        return;
    hx_nonbonded_force *force = &system->forces[system->nonbonded_index].nonbonded;
    force->ewald_tolerance = tolerance;
    if (tolerance == 0)
        return;
    const hx_box *box = &system->default_box;
    force->ewald_alpha = sqrt(-log(2 * tolerance)) / force->cutoff;
    const hx_mesh_size size =
        hx_mesh_size_for(force, (double[]){box->vectors[0][0], box->vectors[1][1], box->vectors[2][2]});
    hx_mesh_resize(force, &size);
}

static const char *with_cations_tripled(const char *xml, size_t size) {
    char *copy = memcpy(scratch(size + 1, 1), xml, size);
    for (char *at = copy; (at = strstr(at, " q=\"1\""));)
        at[strlen(" q=\"")] = '3';
    return copy;
}

static void load_case(kept_fixture *made) {
    fixture *f = &made->fixture;
    const char *tolerance = strchr(f->name, '@'), *name = phrase("%.*s", (int)strcspn(f->name, "^@"), f->name);
    size_t size;
    const char *about = read_case_file(name, "about.txt", &size);
    if (!about)
        fail_msg("%s is neither a recipe nor a case in %s", f->name, suite.cases);
    const char *timestep = strstr(about, "Timestep ");
    f->timestep = timestep ? strtod(timestep + strlen("Timestep "), NULL) / 1000 : 0.002;
    const char *xml = read_case_file(name, "system.xml.gz", &size);
    xml = strchr(f->name, '^') ? with_cations_tripled(xml, size) : xml;
    assert_ok(hx_system_parse(xml, size, &hx_default_model_limits, &f->system, &last_error));
    set_ewald_tolerance(f->system, tolerance ? strtod(tolerance + 1, NULL) : 0);
    hx_frame *frame;
    xml = read_case_file(name, "state.xml.gz", &size);
    assert_ok(hx_frame_parse(xml, size, &hx_default_model_limits, &frame, &last_error));
    set_ladder(made, read_case_file(name, "states.tsv", &size), frame);
    const rig cpu = open_cpu_rig(f);
    set_start(
        f, &cpu,
        (hx_replica_data){.positions = frame->positions, .box = frame->has_box ? frame->box : f->system->default_box});
    hx_frame_free(frame);
}

static const char *mixture_ladder(const hx_system *system) {
    static const char *const globals[] = {"\tcharging\tcoupling\tmorph", "\t1\t1\t0", "\t.5\t1\t.3", "\t0\t.6\t.7",
                                          "\t0\t0\t1"};
    const char *text = "";
    for (int line = 0; line < 5; line++) {
        const char *pressure = line ? phrase("\t%d", 50 + 50 * line) : "\tpressure";
        text = phrase("%s%s%s%s\n", text, line ? phrase("%d", 290 + 10 * line) : "temperature",
                      system->barostat.kind == HX_BAROSTAT_ISOTROPIC ? pressure : "",
                      system->global_count ? globals[line] : "");
    }
    return text;
}

/* Moves molecules to other images of the box. With periodic terms, the ethanol's hydroxyl goes its own way. */
static void scatter_over_images(const mixture *m, const hx_replica_data *frame) {
    const hx_pbc pbc = pbc_of(&frame->box);
    real3 *x = as_vectors(frame->positions), shift = {0, 0, 0};
    for (int atom = 0; atom < m->atom_count; atom++) {
        if (atom > 0 && m->bonds_apart[atom][atom - 1] == FAR) {
            const real3 far = random_vector(5, atom);
            shift = hx_pbc_cartesian(&pbc, hx_real3(rint(far.x), rint(far.y), rint(far.z)));
        }
        const bool strays = m->recipe->features & PERIODIC_TERMS && (atom == 2 || atom == 3);
        x[atom] = hx_add(x[atom], strays ? hx_pbc_cartesian(&pbc, hx_real3(0, 1, -1)) : shift);
    }
}

static void make_mixture(kept_fixture *made, const recipe *from) {
    fixture *f = &made->fixture;
    const mixture *m = build_mixture(from);
    size_t size;
    char *xml = mixture_xml(m, &size);
    assert_ok(hx_system_parse(xml, size, &hx_default_model_limits, &f->system, &last_error));
    free(xml);
    f->timestep = 0.002;
    set_ladder(made, mixture_ladder(f->system), NULL);

    const hx_replica_data built = {.positions = (double *)m->positions, .box = m->box};
    if (f->system->periodic)
        scatter_over_images(m, &built);
    const rig cpu = open_cpu_rig(f);
    const hx_replica_id id = add_replica(&cpu, &built, 0, usual_dynamics(f, 0));
    minimize(&cpu, id, 50, 100);
    set_start(f, &cpu, read_replica(&cpu, id));
    if (from->features & IDEAL)
        return;
    const hx_replica_data shaken = run_steps(&cpu, add_replica(&cpu, &f->start, 0, usual_dynamics(f, 1)), 20);
    set_start(f, &cpu, (hx_replica_data){.positions = shaken.positions, .box = shaken.box});
}

const fixture *find_fixture(const char *name) {
    for (int i = 0; i < fixture_count; i++) {
        if (strcmp(fixtures[i].fixture.name, name) == 0) {
            assert_true(fixtures[i].complete);
            return &fixtures[i].fixture;
        }
    }
    assert_true(fixture_count < MOST_FIXTURES);
    kept_fixture *made = &fixtures[fixture_count++];
    made->fixture.name = keep(name, strlen(name) + 1);
    const char *variety = strchr(name, '+');
    if (variety)
        vary_fixture(find_fixture(keep(phrase("%.*s", (int)(variety - name), name), variety - name + 1)),
                     strcmp(variety, "+all") == 0, &made->fixture, &made->ladder);
    else if (find_recipe(name))
        make_mixture(made, find_recipe(name));
    else
        load_case(made);
    made->complete = true;
    return &made->fixture;
}

const fixture *with_exact_ewald_sum(const fixture *f) {
    return find_fixture(phrase("%.*s@3e-6", (int)strcspn(f->name, "@"), f->name));
}

void free_fixtures(void) {
    for (int i = 0; i < fixture_count; i++) {
        hx_ladder_close(&fixtures[i].ladder);
        hx_system_free(fixtures[i].fixture.system);
    }
    hx_arena_free(kept);
}
