/* CustomGBForce. */
#include "model/forces/gb_formulas.h"
#include "model/openmm/reader.h"

enum { MOST_FORCES = 8, MOST_VALUES = 64, MOST_ENERGY_TERMS = 64 };

/* OpenMM's ComputationType. */
typedef enum { OF_PARTICLE, OF_INCLUDED_PAIRS, OF_ALL_PAIRS } computation;

/* The names that an expression of each kind sees so far. */
typedef struct {
    hx_reader *reader;
    hx_scope of_particle, of_pair;
    bool has_exclusions;
    hx_gb_expressions expressions;
} reading;

static const hx_element *bounded_list(hx_build *build, const hx_element *force, const char *name, int most,
                                      const char *things) {
    const hx_element *list = hx_xml_child(build, force, name);
    if (list->child_count > most)
        hx_xml_fail(build, list, HX_LIMIT_EXCEEDED, "%d %s are past the limit of %d", list->child_count, things, most);
    return list;
}

static void define_input(reading *in, const char *name, hx_node_id meaning) {
    hx_gb_expressions *expressions = &in->expressions;
    hx_scope_define(&in->of_particle, name, meaning);
    for (int side = 0; side < 2; side++)
        hx_scope_define(&in->of_pair, hx_scratch_format(in->reader->build, "%s%d", name, side + 1),
                        hx_gb_input_leaf(expressions->graph, expressions->input_count, side));
    expressions->inputs[expressions->input_count++] = meaning;
}

static computation computation_of(const reading *in, const hx_element *item) {
    return (computation)hx_xml_whole(in->reader->build, item, "type", OF_PARTICLE, OF_ALL_PAIRS);
}

static hx_node_id parse(reading *in, const hx_element *item) {
    const computation type = computation_of(in, item);
    hx_scope scope = hx_scope_copy(type == OF_PARTICLE ? &in->of_particle : &in->of_pair);
    hx_graph *graph = scope.graph;
    const hx_node_id value = hx_reader_expression(in->reader, &scope, item, "expression");
    if (type != OF_INCLUDED_PAIRS || !in->has_exclusions)
        return value;
    const hx_node_id included = hx_graph_leaf(graph, HX_OP_MEASURE, HX_GB_INCLUDED);
    return hx_graph_select(graph, included, value, hx_graph_constant(graph, 0));
}

static void read_values(reading *in, const hx_element *list) {
    hx_build *build = in->reader->build;
    for (const hx_element *item = list->children; item; item = item->next) {
        const bool is_first = item == list->children;
        if (is_first == (computation_of(in, item) == OF_PARTICLE))
            hx_xml_fail(build, item, HX_BAD_INPUT,
                        is_first ? "the first computed value must be a sum over pairs (type 1 or 2), as in OpenMM"
                                 : "only the first computed value may be a sum over pairs (type 1 or 2), as in OpenMM");
        hx_node_id value = parse(in, item);
        if (is_first) {
            in->expressions.screening = value;
            value = hx_graph_leaf(in->expressions.graph, HX_OP_MEASURE, HX_GB_SUM);
        }
        define_input(in, hx_xml_text(build, item, "name"), value);
    }
}

static void read_energy_terms(reading *in, const hx_element *list) {
    hx_gb_expressions *expressions = &in->expressions;
    for (const hx_element *item = list->children; item; item = item->next) {
        hx_node_id *sum =
            computation_of(in, item) == OF_PARTICLE ? &expressions->atom_energy : &expressions->pair_energy;
        *sum = hx_graph_add(expressions->graph, *sum, parse(in, item));
    }
}

static hx_gb_expressions read_expressions(hx_reader *reader, const hx_element *element, const char *const *names,
                                          const hx_custom_gb_force *force) {
    static const char *const axes[] = {"x", "y", "z"};
    hx_build *build = reader->build;
    const hx_element *values = bounded_list(build, element, "ComputedValues", MOST_VALUES, "computed values");
    const hx_scope *outer = hx_reader_scope(reader, element);
    hx_graph *graph = outer->graph;
    const hx_node_id zero = hx_graph_constant(graph, 0);
    reading in = {
        reader,
        hx_scope_copy(outer),
        hx_scope_copy(outer),
        force->exclusions.starts[force->exclusions.count] > 0,
        {graph, 0, HX_SCRATCH(build, force->parameter_count + values->child_count, hx_node_id), zero, zero, zero}};
    for (int axis = 0; axis < 3; axis++)
        hx_scope_define(&in.of_particle, axes[axis], hx_graph_leaf(graph, HX_OP_MEASURE, HX_GB_POSITION + axis));
    hx_scope_define(&in.of_pair, "r", hx_graph_leaf(graph, HX_OP_MEASURE, HX_GB_R));
    for (int p = 0; p < force->parameter_count; p++)
        define_input(&in, names[p], hx_graph_leaf(graph, HX_OP_PARAMETER, p));
    read_values(&in, values);
    read_energy_terms(&in, bounded_list(build, element, "EnergyTerms", MOST_ENERGY_TERMS, "energy terms"));
    return in.expressions;
}

/* Each one adds its own copy of the passes to the kernels. */
static void check_count(const hx_reader *reader, const hx_element *element, const hx_force *force) {
    int count = 0;
    for (int f = 0; f < reader->system->force_count; f++)
        count += reader->system->forces[f].kind == force->kind;
    if (count > MOST_FORCES)
        hx_xml_fail(reader->build, element, HX_LIMIT_EXCEEDED, "the System is past the limit of %d CustomGBForces",
                    MOST_FORCES);
}

void hx_read_custom_gb(hx_reader *reader, const hx_element *element, hx_force *force) {
    hx_build *build = reader->build;
    hx_custom_gb_force *gb = &force->custom_gb;
    check_count(reader, element, force);
    gb->method = (hx_pair_method)hx_xml_whole(build, element, "method", HX_NO_CUTOFF, HX_CUTOFF_PERIODIC);
    gb->cutoff = hx_reader_cutoff(reader, element, gb->method);
    const hx_element *list = hx_xml_child(build, element, "PerParticleParameters");
    const char *const *names = hx_reader_parameter_names(reader, list);
    gb->parameter_count = list->child_count;
    gb->parameters = hx_reader_parameters(reader, hx_reader_particles(reader, element),
                                          hx_reader_numbered(reader, "param", list->child_count), list->child_count);
    hx_reader_atom_pairs(reader, hx_xml_child(build, element, "Exclusions"), &gb->exclusions);

    const hx_gb_expressions expressions = read_expressions(reader, element, names, gb);
    build->place = hx_scratch_format(build, "%s: line %u", build->place, element->line);
    gb->formulas = hx_gb_compile(&expressions, gb, reader->system);
    for (const hx_gb_pass *pass = gb->formulas->passes; pass < gb->formulas->passes + HX_GB_PASSES; pass++) {
        hx_reader_count_formula(reader, pass->of_atom);
        hx_reader_count_formula(reader, pass->of_pair);
        hx_reader_count_formula(reader, pass->of_far_pair);
    }
}
