/* VelocityForce, which is hrexd's own. All of a System's are summed into one formula for pairs and one for bodies. */
#include "model/forces/velocity_force.h"

#include "model/expression/program.h"
#include "model/openmm/reader.h"

#include <string.h>

static const double boltzmann_constant = 0.00831446261815324; /* kJ / (mol K) */

/* Each list of measures is in the order that kernels/physics/velocity_force.h fills them, and the random numbers of
 * each part follow it. */
static const char *const pair_measures[] = {"dt",  "kT",  "r",   "dx",  "dy",  "dz",  "ex",    "ey",    "ez",
                                            "vx1", "vy1", "vz1", "vx2", "vy2", "vz2", "mass1", "mass2", NULL};
static const char *const body_measures[] = {"dt", "kT", "x", "y", "z", "vx", "vy", "vz", "mass", NULL};
static const char *const random_numbers[] = {"uniform", "gaussian", "gaussian_x", "gaussian_y", "gaussian_z"};
enum { RANDOM_NUMBERS = 5, NUMBERS_OF_FIRST_DRAW = 2 };

/* Pairs or bodies. */
typedef struct {
    const char *const *measures;
    const char *derived[2]; /* a further variable, and its value */
    const char *attributes[3];
    int particles;
} term_kind;

static const term_kind pair_kind = {
    pair_measures, {"vr", "(vx1-vx2)*ex + (vy1-vy2)*ey + (vz1-vz2)*ez"}, {"pairx", "pairy", "pairz"}, 2};
static const term_kind body_kind = {body_measures, {"speed", "sqrt(vx^2+vy^2+vz^2)"}, {"bodyx", "bodyy", "bodyz"}, 1};

typedef struct {
    const hx_element *element;
    const char *name;
    int index, first_parameter, parameter_count;
    const char **parameter_names;
    double cutoff; /* 0 if it has no pair force */
} part;

static bool has_any(const hx_element *element, const term_kind *kind) {
    return hx_xml_find(element, kind->attributes[0]) || hx_xml_find(element, kind->attributes[1]) ||
           hx_xml_find(element, kind->attributes[2]) || (kind == &pair_kind && hx_xml_find(element, "radial"));
}

/* ---- Names ---- */

static int measure_count(const term_kind *kind) {
    int count = 0;
    while (kind->measures[count])
        count++;
    return count;
}

static hx_node_id variable(hx_scope *scope, const char *name) {
    return hx_scope_parse(scope, name);
}

static void define_own(hx_scope *scope, const char *name, hx_node_id node) {
    if (hx_keys_find(&scope->variables, name, strlen(name)) >= 0)
        hx_build_fail(scope->graph->build, HX_BAD_INPUT,
                      "a parameter would give \"%.80s\" a second meaning: rename the parameter", name);
    hx_scope_define(scope, name, node);
}

static void define_built_in(hx_scope *scope, const term_kind *kind, const part *of) {
    hx_graph *graph = scope->graph;
    const int count = measure_count(kind);
    for (int m = 0; m < count; m++)
        hx_scope_define(scope, kind->measures[m], hx_graph_leaf(graph, HX_OP_MEASURE, m));
    for (int k = 0; k < RANDOM_NUMBERS; k++)
        hx_scope_define(scope, random_numbers[k],
                        hx_graph_leaf(graph, HX_OP_MEASURE, count + of->index * RANDOM_NUMBERS + k));
    hx_scope_define(scope, "temperature", hx_graph_scale(graph, variable(scope, "kT"), 1 / boltzmann_constant));
    hx_scope_define(scope, kind->derived[0], hx_scope_parse(scope, kind->derived[1]));
}

/* The part's own parameters may not take a name that has a meaning. The System's other globals give way. */
static hx_scope make_scope(hx_reader *reader, hx_graph *graph, const term_kind *kind, const part *of) {
    const hx_system *system = reader->system;
    hx_scope scope = {.graph = graph, .limits = reader->limits};
    define_built_in(&scope, kind, of);
    for (int side = 0; side < kind->particles; side++) {
        const char *suffix = kind->particles == 1 ? "" : side == 0 ? "1" : "2";
        const int first = side * system->velocity_force->parameter_count + of->first_parameter;
        for (int i = 0; i < of->parameter_count; i++)
            define_own(&scope, hx_scratch_format(reader->build, "%s%s", of->parameter_names[i], suffix),
                       hx_graph_leaf(graph, HX_OP_PARAMETER, first + i));
    }
    const hx_keys own = hx_reader_globals(reader, of->element);
    for (int g = 0; g < system->global_count; g++) {
        const char *name = system->globals[g].name;
        if (hx_keys_find(&own, name, strlen(name)) >= 0 || hx_keys_find(&scope.variables, name, strlen(name)) < 0)
            define_own(&scope, name, hx_graph_leaf(graph, HX_OP_GLOBAL, g));
    }
    return scope;
}

/* ---- Expressions ---- */

static hx_node_id parse_attribute(const hx_scope *outer, const part *of, const char *attribute) {
    hx_build *build = outer->graph->build;
    const char *text = hx_xml_find(of->element, attribute), *definitions = hx_xml_find(of->element, "definitions");
    if (!text)
        return hx_graph_constant(outer->graph, 0);
    hx_scope scope = hx_scope_copy(outer);
    build->place = hx_scratch_format(build, "%.80s, %s", of->name, attribute);
    return hx_scope_parse(&scope, definitions ? hx_scratch_format(build, "%s;%s", text, definitions) : text);
}

static void add_part(hx_reader *reader, hx_graph *graph, const term_kind *kind, const part *of, hx_node_id sum[3]) {
    static const char *const unit_vector[] = {"ex", "ey", "ez"};
    reader->build->place = of->name;
    hx_scope scope = make_scope(reader, graph, kind, of);
    const hx_node_id zero = hx_graph_constant(graph, 0);
    const hx_node_id radial = kind == &pair_kind ? parse_attribute(&scope, of, "radial") : zero;
    for (int axis = 0; axis < 3; axis++) {
        hx_node_id force = parse_attribute(&scope, of, kind->attributes[axis]);
        if (kind == &pair_kind)
            force = hx_graph_add(graph, force, hx_graph_multiply(graph, radial, variable(&scope, unit_vector[axis])));
        if (kind == &pair_kind && of->cutoff < reader->system->velocity_force->cutoff) {
            const hx_node_id beyond = hx_graph_shift(graph, variable(&scope, "r"), -of->cutoff);
            force = hx_graph_select(graph, hx_graph_unary(graph, HX_OP_STEP, beyond), zero, force);
        }
        sum[axis] = hx_graph_add(graph, sum[axis], force);
    }
}

static uint32_t draws_read_by(const hx_formula *formula, const term_kind *kind) {
    uint32_t draws = 0;
    for (int32_t i = 0; i < formula->measures.count; i++) {
        const int number = formula->measures.indices[i] - measure_count(kind);
        if (number >= 0)
            draws |= 1U << (number / RANDOM_NUMBERS * 2 + (number % RANDOM_NUMBERS >= NUMBERS_OF_FIRST_DRAW));
    }
    return draws;
}

static hx_velocity_term compile_term(hx_reader *reader, const term_kind *kind, const part *parts, int part_count) {
    hx_graph graph = {.build = reader->build};
    const hx_node_id zero = hx_graph_constant(&graph, 0);
    hx_node_id sum[3] = {zero, zero, zero};
    for (const part *of = parts; of < parts + part_count; of++)
        if (has_any(of->element, kind))
            add_part(reader, &graph, kind, of, sum);
    if (sum[0] == zero && sum[1] == zero && sum[2] == zero)
        return (hx_velocity_term){0};
    const hx_formula *formula = hx_formula_compile_values(&graph, sum, 3, reader->system);
    hx_reader_count_formula(reader, formula);
    return (hx_velocity_term){formula, draws_read_by(formula, kind)};
}

/* ---- Parts ---- */

static void read_reach(hx_reader *reader, part *of, hx_velocity_force *whole) {
    hx_build *build = reader->build;
    if (!has_any(of->element, &pair_kind))
        return;
    const bool periodic = hx_xml_flag_or(build, of->element, "periodic", true);
    reader->system->periodic |= periodic;
    of->cutoff = hx_xml_number_or(build, of->element, "cutoff", 0);
    if (of->cutoff <= 0)
        hx_build_fail(build, HX_BAD_INPUT, "the cutoff is %g nm, but a pair force needs a positive one", of->cutoff);
    if (whole->cutoff > 0 && whole->periodic != periodic)
        hx_build_fail(build, HX_UNSUPPORTED, "a System's velocity forces between pairs must all be periodic, or none");
    whole->periodic = periodic;
    whole->cutoff = fmax(whole->cutoff, of->cutoff);
    if (periodic)
        reader->system->periodic_cutoff = fmax(reader->system->periodic_cutoff, of->cutoff);
}

static part read_part(hx_reader *reader, const hx_element *element, const char *name, hx_velocity_force *whole) {
    hx_build *build = reader->build;
    const hx_element *names = hx_xml_optional_child(element, "PerParticleParameters");
    build->place = name;
    part made = {element, name, whole->part_count++, whole->parameter_count, names->child_count, NULL, 0};
    whole->parameter_count += names->child_count;
    if (whole->part_count > HX_MAX_VELOCITY_FORCES || whole->parameter_count > HX_MAX_VELOCITY_PARAMETERS)
        hx_build_fail(build, HX_LIMIT_EXCEEDED,
                      "the System is past the limit of %d velocity forces, or of %d per-particle parameters in them",
                      HX_MAX_VELOCITY_FORCES, HX_MAX_VELOCITY_PARAMETERS);
    if (!has_any(element, &pair_kind) && !has_any(element, &body_kind))
        hx_build_fail(build, HX_BAD_INPUT, "there is no expression: give a radial, a pair or a body force");
    made.parameter_names = hx_reader_parameter_names(reader, names);
    whole->thermostat &= hx_xml_flag_or(build, element, "thermostat", false);
    read_reach(reader, &made, whole);
    return made;
}

static void read_parameters(hx_reader *reader, const part *of, hx_velocity_force *whole) {
    if (of->parameter_count == 0)
        return;
    reader->build->place = of->name;
    const char **attributes = hx_reader_numbered(reader, "param", of->parameter_count);
    double *row = whole->parameters + of->first_parameter;
    for (const hx_element *item = hx_reader_particles(reader, of->element)->children; item; item = item->next) {
        for (int i = 0; i < of->parameter_count; i++)
            row[i] = hx_xml_number(reader->build, item, attributes[i]);
        row += whole->parameter_count;
    }
}

static void refuse_what_verlet_lacks(hx_reader *reader) {
    const hx_system *system = reader->system;
    if (system->constraints.count > 0)
        hx_reader_refuse(reader, "constraints beside a velocity force");
    if (system->site_count > 0)
        hx_reader_refuse(reader, "virtual sites beside a velocity force");
    if (hx_barostat_acts(&system->barostat))
        hx_reader_refuse(reader, "a barostat beside a velocity force");
}

void hx_read_velocity_globals(hx_reader *reader, const hx_element *element, hx_force *force) {
    (void)force;
    hx_reader_globals(reader, element);
}

void hx_read_velocity_forces(hx_reader *reader, const hx_element *list) {
    hx_system *system = reader->system;
    hx_velocity_force sum = {.thermostat = true};
    part parts[HX_MAX_VELOCITY_FORCES];
    const hx_force *force = system->forces;
    for (const hx_element *item = list->children; item; item = item->next, force++) {
        if (force->type && strcmp(force->type, "VelocityForce") == 0) {
            const part made = read_part(reader, item, force->name, &sum);
            parts[made.index] = made;
        }
    }
    if (sum.part_count == 0)
        return;
    refuse_what_verlet_lacks(reader);
    hx_velocity_force *whole = hx_keep_copy(reader->build, &sum, 1, sizeof sum);
    system->velocity_force = whole;
    whole->parameters = HX_KEEP(reader->build, (size_t)system->atom_count * whole->parameter_count, double);
    for (int i = 0; i < whole->part_count; i++)
        read_parameters(reader, &parts[i], whole);
    whole->pair = compile_term(reader, &pair_kind, parts, whole->part_count);
    whole->body = compile_term(reader, &body_kind, parts, whole->part_count);
    reader->build->place = NULL;
}
