/* The scope of a custom force: its globals and its tabulated functions. */
#include "model/openmm/reader.h"

#include <string.h>

double *hx_reader_table_values(hx_reader *reader, const hx_element *list, const char *name, double count) {
    if (list->child_count != count)
        hx_xml_fail(reader->build, list, HX_BAD_INPUT, "there are %d values, but the table's size calls for %.0f",
                    list->child_count, count);
    double *values = HX_SCRATCH(reader->build, list->child_count, double), *next = values;
    for (const hx_element *item = list->children; item; item = item->next)
        *next++ = hx_xml_number(reader->build, item, name);
    return values;
}

static bool read_kind(const char *type, hx_tabulated *function) {
    static const char *const types[] = {"Discrete1DFunction",   "Discrete2DFunction",   "Discrete3DFunction",
                                        "Continuous1DFunction", "Continuous2DFunction", "Continuous3DFunction"};
    for (int i = 0; i < 6; i++) {
        if (strcmp(type, types[i]) == 0) {
            *function = (hx_tabulated){.dimensions = i % 3 + 1, .continuous = i >= 3};
            return true;
        }
    }
    return false;
}

static void read_range(hx_build *build, const hx_element *element, int axis, hx_tabulated *function) {
    static const char *const lows[] = {"xmin", "ymin", "zmin"}, *const highs[] = {"xmax", "ymax", "zmax"};
    const char *low = lows[axis] + (function->dimensions == 1), *high = highs[axis] + (function->dimensions == 1);
    function->lows[axis] = hx_xml_number(build, element, low);
    function->highs[axis] = hx_xml_number(build, element, high);
    if (function->highs[axis] <= function->lows[axis])
        hx_xml_fail(build, element, HX_BAD_INPUT, "%s must be above %s", high, low);
}

static void read_table(hx_reader *reader, const hx_element *element, hx_tabulated *function) {
    static const char *const sizes[] = {"xsize", "ysize", "zsize"};
    hx_build *build = reader->build;
    const hx_element *values = hx_xml_child(build, element, "Values");
    function->periodic = function->continuous && hx_xml_flag_or(build, element, "periodic", false);
    const int32_t least = 1 + function->continuous + function->periodic;
    if (values->child_count < least)
        hx_xml_fail(build, values, HX_BAD_INPUT, "the table needs at least %d values", least);
    double count = 1;
    for (int axis = 0; axis < function->dimensions; axis++) {
        function->sizes[axis] = function->dimensions == 1
                                    ? values->child_count
                                    : hx_xml_whole(build, element, sizes[axis], least, values->child_count);
        count *= function->sizes[axis];
        if (function->continuous)
            read_range(build, element, axis, function);
    }
    function->values = hx_reader_table_values(reader, values, "v", count);
    hx_tabulated_store(build, function, &reader->tables);
}

static void add_function(hx_reader *reader, hx_scope *scope, const hx_element *element) {
    hx_build *build = reader->build;
    const char *type = hx_xml_find(element, "type") ? hx_xml_find(element, "type") : "Continuous1DFunction";
    hx_tabulated *function = HX_SCRATCH(build, 1, hx_tabulated);
    if (!read_kind(type, function) || hx_xml_number_or(build, element, "version", 1) > 1 + function->continuous)
        hx_xml_fail(build, element, HX_UNSUPPORTED,
                    "this kind or version of tabulated function is not supported: %.60s", type);
    read_table(reader, element, function);
    hx_scope_add_function(scope, hx_tabulated_function(hx_xml_text(build, element, "name"), function));
}

hx_scope *hx_reader_scope(hx_reader *reader, const hx_element *force) {
    hx_scope *scope = HX_SCRATCH(reader->build, 1, hx_scope);
    scope->limits = reader->limits;
    scope->graph = HX_SCRATCH(reader->build, 1, hx_graph);
    scope->graph->build = reader->build;
    const hx_keys globals = hx_reader_globals(reader, force);
    for (int32_t i = 0; i < globals.count; i++)
        hx_scope_define(scope, globals.keys[i].bytes, hx_graph_leaf(scope->graph, HX_OP_GLOBAL, globals.keys[i].value));
    for (const hx_element *item = hx_xml_optional_child(force, "Functions")->children; item; item = item->next)
        add_function(reader, scope, item);
    return scope;
}
