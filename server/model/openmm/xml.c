/* Reading values out of the tree. */
#include "model/openmm/xml.h"

#include "base/text.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

void hx_xml_fail(hx_build *build, const hx_element *element, hx_status status, const char *format, ...) {
    char cause[HX_ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    hx_build_fail(build, status, "line %u, <%.60s>: %s", element->line, element->name, cause);
}

const hx_element *hx_xml_find_child(const hx_element *element, const char *name) {
    const hx_element *child = element->children;
    while (child && strcmp(child->name, name) != 0)
        child = child->next;
    return child;
}

const hx_element *hx_xml_child(hx_build *build, const hx_element *element, const char *name) {
    const hx_element *child = hx_xml_find_child(element, name);
    if (!child)
        hx_xml_fail(build, element, HX_BAD_INPUT, "<%s> is missing", name);
    return child;
}

const hx_element *hx_xml_optional_child(const hx_element *element, const char *name) {
    static const union {
        hx_element element;
        char with_room_for_its_name[sizeof(hx_element) + 2];
    } empty = {.with_room_for_its_name = ""};
    const hx_element *child = hx_xml_find_child(element, name);
    return child ? child : &empty.element;
}

static const char *after(const char *text) {
    return text + strlen(text) + 1;
}

const char *hx_xml_next_attribute(const hx_element *element, const char *previous) {
    const char *name = after(previous ? after(previous) : element->name);
    return *name ? name : NULL;
}

const char *hx_xml_find(const hx_element *element, const char *name) {
    for (const char *at = after(element->name); *at; at = after(after(at)))
        if (*at == *name && strcmp(at, name) == 0)
            return after(at);
    return NULL;
}

const char *hx_xml_text(hx_build *build, const hx_element *element, const char *name) {
    const char *text = hx_xml_find(element, name);
    if (!text)
        hx_xml_fail(build, element, HX_BAD_INPUT, "the attribute %s is missing", name);
    return text;
}

static _Noreturn void fail_value(hx_build *build, const hx_element *element, const char *name, const char *wanted) {
    hx_xml_fail(build, element, HX_BAD_INPUT, "%.80s is \"%.40s\", but must be %s", name, hx_xml_find(element, name),
                wanted);
}

double hx_xml_number(hx_build *build, const hx_element *element, const char *name) {
    double number;
    if (!hx_text_to_number(hx_xml_text(build, element, name), &number) || !isfinite(number))
        fail_value(build, element, name, "a finite number");
    return number;
}

double hx_xml_positive(hx_build *build, const hx_element *element, const char *name) {
    const double number = hx_xml_number(build, element, name);
    if (number <= 0)
        fail_value(build, element, name, "positive");
    return number;
}

double hx_xml_not_negative(hx_build *build, const hx_element *element, const char *name) {
    const double number = hx_xml_number(build, element, name);
    if (number < 0)
        fail_value(build, element, name, "zero or more");
    return number;
}

static bool is_whole_within(double number, int32_t least, int32_t most) {
    return number >= least && number <= most && number == (int32_t)number;
}

int32_t hx_xml_whole(hx_build *build, const hx_element *element, const char *name, int32_t least, int32_t most) {
    const double number = hx_xml_number(build, element, name);
    if (!is_whole_within(number, least, most))
        fail_value(build, element, name, hx_scratch_format(build, "a whole number from %d to %d", least, most));
    return (int32_t)number;
}

int32_t hx_xml_index(hx_build *build, const hx_element *element, const char *name, int32_t count, const char *things) {
    const double number = hx_xml_number(build, element, name);
    if (!is_whole_within(number, 0, count - 1))
        fail_value(build, element, name, hx_scratch_format(build, "the index of one of the %d %s", count, things));
    return (int32_t)number;
}

double hx_xml_number_or(hx_build *build, const hx_element *element, const char *name, double absent) {
    return hx_xml_find(element, name) ? hx_xml_number(build, element, name) : absent;
}

bool hx_xml_flag_or(hx_build *build, const hx_element *element, const char *name, bool absent) {
    return hx_xml_number_or(build, element, name, absent) != 0;
}

void hx_xml_vector(hx_build *build, const hx_element *element, double vector[3]) {
    static const char *const axes[] = {"x", "y", "z"};
    for (int axis = 0; axis < 3; axis++)
        vector[axis] = hx_xml_number(build, element, axes[axis]);
}

hx_box hx_xml_box(hx_build *build, const hx_element *element) {
    static const char *const rows[] = {"A", "B", "C"};
    hx_box box;
    for (int row = 0; row < 3; row++)
        hx_xml_vector(build, hx_xml_child(build, element, rows[row]), box.vectors[row]);
    hx_box_reduce(&box);
    return box;
}

int32_t hx_xml_atom_count(hx_build *build, const hx_element *list, const hx_model_limits *limits) {
    if (list->child_count > limits->atoms)
        hx_xml_fail(build, list, HX_LIMIT_EXCEEDED, "%d atoms are past the limit of %d", list->child_count,
                    limits->atoms);
    if (list->child_count == 0)
        hx_xml_fail(build, list, HX_BAD_INPUT, "there are no atoms");
    return list->child_count;
}
