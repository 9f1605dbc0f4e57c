/* OpenMM's XML as a tree in scratch memory. A failure names the line, the element and the attribute. */
#ifndef HX_MODEL_OPENMM_XML_H
#define HX_MODEL_OPENMM_XML_H

#include "base/build.h"
#include "model/system.h"

typedef struct hx_element hx_element;
struct hx_element {
    hx_element *children;
    hx_element *next;
    int32_t child_count;
    uint32_t line;
    char name[]; /* then each attribute's name and value, all ending in NUL, then an empty name */
};

/* `expected` is "System" or "State". Any other kind of file gets a message that says what to do. */
const hx_element *hx_xml_parse(hx_build *build, const char *text, size_t size, const char *expected);

_Noreturn void hx_xml_fail(hx_build *build, const hx_element *element, hx_status status, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* The first child so named. An optional child that is absent reads as an empty one. */
const hx_element *hx_xml_find_child(const hx_element *element, const char *name);
const hx_element *hx_xml_child(hx_build *build, const hx_element *element, const char *name);
const hx_element *hx_xml_optional_child(const hx_element *element, const char *name);

/* The name of the attribute after `previous` (NULL: the first), or NULL; its value follows its NUL. */
const char *hx_xml_next_attribute(const hx_element *element, const char *previous);

/* An attribute's value, or NULL. */
const char *hx_xml_find(const hx_element *element, const char *name);

/* These fail on an attribute that is absent or out of range. Numbers are finite. */
const char *hx_xml_text(hx_build *build, const hx_element *element, const char *name);
double hx_xml_number(hx_build *build, const hx_element *element, const char *name);
double hx_xml_positive(hx_build *build, const hx_element *element, const char *name);
double hx_xml_not_negative(hx_build *build, const hx_element *element, const char *name);
int32_t hx_xml_whole(hx_build *build, const hx_element *element, const char *name, int32_t least, int32_t most);

/* An index into `count` things, which `things` names. */
int32_t hx_xml_index(hx_build *build, const hx_element *element, const char *name, int32_t count, const char *things);

double hx_xml_number_or(hx_build *build, const hx_element *element, const char *name, double absent);
bool hx_xml_flag_or(hx_build *build, const hx_element *element, const char *name, bool absent);

void hx_xml_vector(hx_build *build, const hx_element *element, double vector[3]);
/* Reduced, if it can be. */
hx_box hx_xml_box(hx_build *build, const hx_element *element);

/* Fails on a list of more particles than the limit. */
int32_t hx_xml_atom_count(hx_build *build, const hx_element *list, const hx_model_limits *limits);

#endif
