#include "model/openmm/reader.h"

#include "base/lists.h"

#include <string.h>

enum { MAX_PARAMETERS = 256, MAX_FORMULA_SIZE = 1000000 };

void hx_reader_refuse(hx_reader *reader, const char *what) {
    const char *entry = hx_scratch_format(reader->build, "; %.200s;", what);
    const size_t length = strlen(reader->refusals);
    if (!strstr(reader->refusals, entry))
        snprintf(reader->refusals + length, sizeof reader->refusals - length, "%s", entry + (length > 0));
}

const char **hx_reader_numbered(hx_reader *reader, const char *prefix, int count) {
    const char **names = HX_SCRATCH(reader->build, count, const char *);
    for (int i = 0; i < count; i++)
        names[i] = hx_scratch_format(reader->build, "%s%d", prefix, i + 1);
    return names;
}

int32_t hx_reader_atom(hx_reader *reader, const hx_element *element, const char *name) {
    return hx_xml_index(reader->build, element, name, reader->system->atom_count, "atoms");
}

const hx_element *hx_reader_particles(hx_reader *reader, const hx_element *force) {
    const hx_element *list = hx_xml_child(reader->build, force, "Particles");
    if (list->child_count != reader->system->atom_count)
        hx_xml_fail(reader->build, list, HX_BAD_INPUT, "the force has %d particles, but the System has %d atoms",
                    list->child_count, reader->system->atom_count);
    return list;
}

static _Noreturn void fail_repeated_pair(hx_reader *reader, const hx_element *list, const hx_atom_pair *pairs,
                                         int32_t a, int32_t b) {
    const hx_element *last = list;
    for (const hx_element *item = list->children; item; item = item->next, pairs++)
        if ((pairs->atoms[0] == a && pairs->atoms[1] == b) || (pairs->atoms[0] == b && pairs->atoms[1] == a))
            last = item;
    if (a == b)
        hx_xml_fail(reader->build, last, HX_BAD_INPUT, "p1 and p2 are both atom %d", a);
    hx_xml_fail(reader->build, last, HX_BAD_INPUT, "the pair of atoms %d and %d is given twice", a, b);
}

hx_atom_pair *hx_reader_atom_pairs(hx_reader *reader, const hx_element *list, hx_lists *partners) {
    hx_atom_pair *pairs = HX_KEEP(reader->build, list->child_count, hx_atom_pair), *next = pairs;
    for (const hx_element *item = list->children; item; item = item->next, next++) {
        next->atoms[0] = hx_reader_atom(reader, item, "p1");
        next->atoms[1] = hx_reader_atom(reader, item, "p2");
    }
    *partners = hx_lists_of_partners(reader->build, reader->system->atom_count, pairs, list->child_count);
    for (int32_t atom = 0; atom < partners->count; atom++)
        for (int32_t i = partners->starts[atom] + 1; i < partners->starts[atom + 1]; i++)
            if (partners->items[i] == partners->items[i - 1])
                fail_repeated_pair(reader, list, pairs, atom, partners->items[i]);
    return pairs;
}

double hx_reader_cutoff(hx_reader *reader, const hx_element *force, hx_pair_method method) {
    if (method == HX_NO_CUTOFF)
        return 0;
    const double cutoff = hx_xml_positive(reader->build, force, "cutoff");
    if (method != HX_CUTOFF_NONPERIODIC) {
        reader->system->periodic = true;
        reader->system->periodic_cutoff = fmax(reader->system->periodic_cutoff, cutoff);
    }
    return cutoff;
}

double hx_reader_switch_distance(hx_reader *reader, const hx_element *force, hx_pair_method method, double cutoff) {
    if (method == HX_NO_CUTOFF || !hx_xml_flag_or(reader->build, force, "useSwitchingFunction", false))
        return -1;
    const double distance = hx_xml_not_negative(reader->build, force, "switchingDistance");
    if (distance >= cutoff)
        hx_xml_fail(reader->build, force, HX_BAD_INPUT, "switchingDistance is %g, but must be below the cutoff of %g",
                    distance, cutoff);
    return distance;
}

static int add_global(hx_reader *reader, const hx_element *element, const char *name) {
    hx_system *system = reader->system;
    const double value = hx_xml_number(reader->build, element, "default");
    const int known = hx_system_find_global(system, name);
    if (known >= 0 && system->globals[known].default_value != value)
        hx_xml_fail(reader->build, element, HX_BAD_INPUT,
                    "the default of %.80s is %g here, but %g earlier in the System", name, value,
                    system->globals[known].default_value);
    if (known >= 0)
        return known;
    if (system->global_count == HX_MAX_GLOBALS)
        hx_xml_fail(reader->build, element, HX_LIMIT_EXCEEDED, "the System is past the limit of %d global parameters",
                    HX_MAX_GLOBALS);
    system->globals[system->global_count] = (hx_global){hx_keep_text(reader->build, name), value};
    return system->global_count++;
}

hx_keys hx_reader_globals(hx_reader *reader, const hx_element *force) {
    hx_keys names = {0};
    for (const hx_element *item = hx_xml_optional_child(force, "GlobalParameters")->children; item; item = item->next) {
        const char *name = hx_xml_text(reader->build, item, "name");
        const int32_t entry = hx_keys_add(reader->build, &names, name, strlen(name));
        names.keys[entry].value = add_global(reader, item, name);
    }
    return names;
}

const char **hx_reader_parameter_names(hx_reader *reader, const hx_element *list) {
    if (list->child_count > MAX_PARAMETERS)
        hx_xml_fail(reader->build, list, HX_LIMIT_EXCEEDED, "%d parameters are past the limit of %d", list->child_count,
                    MAX_PARAMETERS);
    const char **names = HX_KEEP(reader->build, list->child_count, const char *), **next = names;
    for (const hx_element *item = list->children; item; item = item->next)
        *next++ = hx_keep_text(reader->build, hx_xml_text(reader->build, item, "name"));
    return names;
}

double *hx_reader_parameters(hx_reader *reader, const hx_element *list, const char *const *names, int count) {
    double *values = HX_KEEP(reader->build, (size_t)list->child_count * count, double), *next = values;
    for (const hx_element *item = list->children; item; item = item->next)
        for (int i = 0; i < count; i++)
            *next++ = hx_xml_number(reader->build, item, names[i]);
    return values;
}

hx_node_id hx_reader_expression(hx_reader *reader, hx_scope *scope, const hx_element *element, const char *name) {
    hx_build *build = reader->build;
    const char *text = hx_xml_text(build, element, name), *place = build->place;
    build->place = hx_scratch_format(build, "%s: line %u, %s", place, element->line, name);
    const hx_node_id result = hx_scope_parse(scope, text);
    build->place = place;
    return result;
}

void hx_reader_count_formula(hx_reader *reader, const hx_formula *formula) {
    reader->formula_size += (int64_t)hx_formula_scratch_size(formula);
    if (reader->formula_size > MAX_FORMULA_SIZE)
        hx_build_fail(reader->build, HX_LIMIT_EXCEEDED,
                      "the System's expressions are past the limit of %d operations in all", MAX_FORMULA_SIZE);
}
