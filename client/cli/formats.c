#include "formats.h"

#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DCD_TITLE "Written by hrex "
#define STATE_START "<?xml version=\"1.0\" ?>\n<State stepCount=\""
#define NPY_DICTIONARY_START "{'descr': '<f8', 'fortran_order': False, 'shape': ("

static const double ANGSTROMS_PER_NM = 10;
static const double PS_PER_AKMA_TIME = 0.04888821;

/* Fortran puts a record's length before and after it. */
static void write_record(FILE *stream, const void *bytes, size_t size) {
    const int32_t length = (int32_t)size;
    fwrite(&length, sizeof length, 1, stream);
    fwrite(bytes, 1, size, stream);
    fwrite(&length, sizeof length, 1, stream);
}

void hx_dcd_write_header(FILE *stream, const hx_dcd *dcd) {
    /* Steps are counted in 32 bits. A longer run counts one step for each frame, which keeps its times right. */
    const int64_t last_step = dcd->first_step + dcd->steps_between * (dcd->frame_count - 1);
    const int64_t unit = last_step > INT32_MAX ? dcd->steps_between : 1;
    const struct {
        char magic[4];
        int32_t frame_count, first_step, steps_between, last_step, unused[5];
        float timestep;
        int32_t has_cell, unused_too[8], charmm_version;
    } control = {
        .magic = {'C', 'O', 'R', 'D'},
        .frame_count = dcd->frame_count,
        .first_step = (int32_t)(dcd->first_step / unit),
        .steps_between = (int32_t)(dcd->steps_between / unit),
        .last_step = (int32_t)(last_step / unit),
        .timestep = (float)(dcd->timestep * (double)unit / PS_PER_AKMA_TIME),
        .has_cell = dcd->periodic,
        .charmm_version = 24,
    };
    const struct {
        int32_t line_count;
        char line[80];
    } title = {1, DCD_TITLE HREX_VERSION};
    write_record(stream, &control, sizeof control);
    write_record(stream, &title, sizeof title);
    write_record(stream, &dcd->atom_count, sizeof dcd->atom_count);
}

static double dot(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static double cosine(const double *a, const double *b) {
    return dot(a, b) / sqrt(dot(a, a) * dot(b, b));
}

static double angstroms(const double *vector) {
    return ANGSTROMS_PER_NM * sqrt(dot(vector, vector));
}

void hx_dcd_write_frame(FILE *stream, const hx_dcd *dcd, const float *positions, const double *box) {
    if (dcd->periodic) {
        const double *a = box, *b = box + 3, *c = box + 6;
        const double unit_cell[] = {angstroms(a), cosine(a, b), angstroms(b), cosine(a, c), cosine(b, c), angstroms(c)};
        write_record(stream, unit_cell, sizeof unit_cell);
    }
    float *column = hx_must_allocate(calloc(dcd->atom_count, sizeof *column));
    for (int axis = 0; axis < 3; axis++) {
        for (int32_t atom = 0; atom < dcd->atom_count; atom++)
            column[atom] = (float)(ANGSTROMS_PER_NM * positions[3 * atom + axis]);
        write_record(stream, column, dcd->atom_count * sizeof *column);
    }
    free(column);
}

static void write_vector(FILE *stream, const char *element, const double *v) {
    fprintf(stream, "\t\t<%s x=\"%.17g\" y=\"%.17g\" z=\"%.17g\"/>\n", element, v[0], v[1], v[2]);
}

static void write_vectors(FILE *stream, const char *list, const char *element, const double *vectors, size_t count) {
    fprintf(stream, "\t<%s>\n", list);
    for (size_t i = 0; i < count; i++)
        write_vector(stream, element, vectors + 3 * i);
    fprintf(stream, "\t</%s>\n", list);
}

/* OpenMM saves a parameter's name as an attribute's name, where nothing can be escaped. */
static bool is_xml_name(const char *name) {
    static const char allowed[] = "0123456789.-_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return *name && !strchr("0123456789.-", *name) && name[strspn(name, allowed)] == '\0';
}

void hx_state_xml_write(FILE *stream, const hx_saved_state *state) {
    /* OpenMM ignores the attributes for temperature and pressure, and hrexd reads them. */
    fprintf(stream, STATE_START "%" PRId64 "\" time=\"%.17g\" temperature=\"%.17g\"", state->step, state->time,
            state->temperature);
    if (!isnan(state->pressure))
        fprintf(stream, " pressure=\"%.17g\"", state->pressure);
    fputs(" type=\"State\" version=\"1\">\n", stream);
    fputs("\t<PeriodicBoxVectors>\n", stream);
    for (int row = 0; row < 3; row++)
        write_vector(stream, (const char *[]){"A", "B", "C"}[row], state->box + 3 * row);
    fputs("\t</PeriodicBoxVectors>\n\t<Parameters", stream);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(state->parameters, name, value) {
        if (is_xml_name(name))
            fprintf(stream, " %s=\"%.17g\"", name, json_number_value(value));
        else
            hx_say("warning: State XML cannot hold the parameter name '%s'; its value is in result.json", name);
    }
    fputs("/>\n", stream);
    write_vectors(stream, "Positions", "Position", state->positions, state->atom_count);
    write_vectors(stream, "Velocities", "Velocity", state->velocities, state->atom_count);
    fputs("</State>\n", stream);
}

void hx_npy_write_header(FILE *stream, const size_t shape[3]) {
    enum { DICTIONARY_BYTES = 118 }; /* with the ten bytes before it, the header is a multiple of 64 */
    char dictionary[DICTIONARY_BYTES];
    snprintf(dictionary, sizeof dictionary, NPY_DICTIONARY_START "%zu, %zu, %zu)}", shape[0], shape[1], shape[2]);
    fprintf(stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, DICTIONARY_BYTES, 0, DICTIONARY_BYTES - 1, dictionary);
}

static bool holds(const char *start, size_t size, const char *text) {
    return memmem(start, size, text, strlen(text)) != NULL;
}

bool hx_dcd_is_ours(const char *start, size_t size) {
    return holds(start, size, "CORD") && holds(start, size, DCD_TITLE);
}

/* OpenMM's own States start with the attribute openmmVersion. */
bool hx_state_xml_is_ours(const char *start, size_t size) {
    return holds(start, size, STATE_START);
}

/* NumPy's own dictionaries end in a comma. */
bool hx_npy_is_ours(const char *start, size_t size) {
    return holds(start, size, NPY_DICTIONARY_START) && holds(start, size, ")} ");
}
