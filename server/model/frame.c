#include "model/frame.h"

#include "model/openmm/xml.h"

#include <math.h>
#include <string.h>

enum { MAX_PARAMETERS = 8192 };

typedef struct {
    const char *xml;
    size_t size;
    const hx_model_limits *limits;
    hx_frame *frame;
} request;

static double *read_vectors(hx_build *build, const hx_element *list) {
    double *vectors = HX_KEEP(build, 3 * (size_t)list->child_count, double);
    size_t atom = 0;
    for (const hx_element *item = list->children; item; item = item->next)
        hx_xml_vector(build, item, &vectors[3 * atom++]);
    return vectors;
}

static void read_parameters(hx_build *build, const hx_element *element, hx_frame *frame) {
    int count = 0;
    for (const char *name = NULL; (name = hx_xml_next_attribute(element, name));)
        count++;
    if (count > MAX_PARAMETERS)
        hx_xml_fail(build, element, HX_LIMIT_EXCEEDED, "%d parameters are past the limit of %d", count, MAX_PARAMETERS);
    frame->parameters = HX_KEEP(build, count, hx_global);
    for (const char *name = NULL; (name = hx_xml_next_attribute(element, name));)
        frame->parameters[frame->parameter_count++] =
            (hx_global){hx_keep_text(build, name), hx_xml_number(build, element, name)};
}

static void read_frame(hx_build *build, void *argument) {
    request *job = argument;
    const hx_element *root = hx_xml_parse(build, job->xml, job->size, "State");
    if (hx_xml_number_or(build, root, "version", 1) != 1)
        hx_xml_fail(build, root, HX_UNSUPPORTED, "only version 1 of a State is supported");
    const hx_element *positions = hx_xml_find_child(root, "Positions");
    if (!positions)
        hx_build_fail(build, HX_BAD_INPUT,
                      "the State has no positions: save it from context.getState(getPositions=True)");
    hx_frame *frame = job->frame = HX_KEEP(build, 1, hx_frame);
    frame->atom_count = hx_xml_atom_count(build, positions, job->limits);
    frame->positions = read_vectors(build, positions);

    const hx_element *velocities = hx_xml_find_child(root, "Velocities");
    if (velocities && velocities->child_count != frame->atom_count)
        hx_xml_fail(build, velocities, HX_BAD_INPUT, "there are %d velocities for %d positions",
                    velocities->child_count, frame->atom_count);
    frame->velocities = velocities ? read_vectors(build, velocities) : NULL;

    const hx_element *box = hx_xml_find_child(root, "PeriodicBoxVectors");
    frame->has_box = box != NULL;
    if (box)
        frame->box = hx_xml_box(build, box);
    read_parameters(build, hx_xml_optional_child(root, "Parameters"), frame);
    frame->temperature = hx_xml_number_or(build, root, "temperature", NAN);
    frame->pressure = hx_xml_number_or(build, root, "pressure", NAN);
}

hx_status hx_frame_parse(const char *xml, size_t size, const hx_model_limits *limits, hx_frame **frame,
                         hx_error *error) {
    request job = {.xml = xml, .size = size, .limits = limits};
    hx_arena *arena;
    *frame = NULL;
    HX_TRY(hx_build_run(read_frame, &job, &arena, error));
    job.frame->arena = arena;
    *frame = job.frame;
    return HX_OK;
}

void hx_frame_free(hx_frame *frame) {
    if (frame)
        hx_arena_free(frame->arena);
}

/* `frame` and `name` may be NULL. */
static double parameter_or(const hx_frame *frame, const char *name, double otherwise) {
    for (int i = 0; frame && name && i < frame->parameter_count; i++)
        if (strcmp(frame->parameters[i].name, name) == 0)
            return frame->parameters[i].default_value;
    return otherwise;
}

/* The pressure along the first axis that scales stands for the barostat's. */
static void take_axis_pressures(const hx_frame *frame, hx_barostat *barostat) {
    const char *const *names = hx_barostat_parameters[HX_BAROSTAT_ANISOTROPIC].pressures;
    const double before = barostat->pressure;
    bool is_first = true;
    for (int axis = 0; axis < 3; axis++) {
        if (!barostat->scales[axis])
            continue;
        const double pressure = parameter_or(frame, names[axis], before + barostat->pressure_offsets[axis]);
        if (is_first)
            barostat->pressure = pressure;
        barostat->pressure_offsets[axis] = pressure - barostat->pressure;
        is_first = false;
    }
}

hx_barostat hx_frame_barostat(const hx_frame *frame, const hx_system *system) {
    hx_barostat barostat = system->barostat;
    const bool has_thermostat = system->thermostat_temperature > 0;
    if (has_thermostat)
        barostat.temperature = system->thermostat_temperature;
    if (!frame)
        return barostat;
    if (!isnan(frame->temperature))
        barostat.temperature = frame->temperature;
    if (!isnan(frame->pressure))
        barostat.pressure = frame->pressure;
    for (hx_barostat_kind kind = HX_BAROSTAT_ISOTROPIC; kind <= HX_BAROSTAT_MEMBRANE; kind++)
        if (barostat.kind == kind || barostat.kind == HX_BAROSTAT_NONE)
            barostat.temperature = parameter_or(frame, hx_barostat_parameters[kind].temperature, barostat.temperature);
    if (has_thermostat)
        barostat.temperature = parameter_or(frame, "AndersenTemperature", barostat.temperature);
    const hx_barostat_names *names = &hx_barostat_parameters[barostat.kind];
    barostat.surface_tension = parameter_or(frame, names->surface_tension, barostat.surface_tension);
    if (barostat.kind == HX_BAROSTAT_ANISOTROPIC)
        take_axis_pressures(frame, &barostat);
    else
        barostat.pressure = parameter_or(frame, names->pressures[0], barostat.pressure);
    return barostat;
}

hx_status hx_check_finite_vectors(const double *vectors, int32_t atom_count, const char *what, hx_error *error) {
    for (size_t i = 0; i < 3 * (size_t)atom_count; i++)
        if (!isfinite(vectors[i]))
            return hx_fail_field(error, HX_BAD_INPUT, what, "%c of atom %zu is %s, but must be a finite number",
                                 "xyz"[i % 3], i / 3, isnan(vectors[i]) ? "NaN" : "infinite");
    return HX_OK;
}
