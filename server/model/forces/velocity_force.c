/* Writes a velocity force into a System's XML. openmm/velocity_force.c reads it back. */
#include "model/forces/velocity_force.h"

#include "base/text.h"

#include <expat.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Where the list of forces ends ---- */

typedef struct {
    XML_Parser parser;
    int depth;
    size_t start, end; /* of the tag that closes <Forces>; `end` is 0 until it is found */
    bool is_empty;     /* that tag is <Forces/> */
} closing_tag;

static void note_tag(closing_tag *tag) {
    tag->start = (size_t)XML_GetCurrentByteIndex(tag->parser);
    tag->end = tag->start + (size_t)XML_GetCurrentByteCount(tag->parser);
}

static void XMLCALL open_element(void *data, const char *name, const char **attributes) {
    (void)attributes;
    closing_tag *tag = data;
    if (++tag->depth == 2 && strcmp(name, "Forces") == 0)
        note_tag(tag);
}

static void XMLCALL close_element(void *data, const char *name) {
    closing_tag *tag = data;
    if (tag->depth-- != 2 || strcmp(name, "Forces") != 0)
        return;
    tag->is_empty = XML_GetCurrentByteCount(tag->parser) == 0;
    if (!tag->is_empty)
        note_tag(tag);
    XML_StopParser(tag->parser, XML_FALSE);
}

static hx_status find_closing_tag(const char *xml, size_t size, closing_tag *tag, hx_error *error) {
    enum { CHUNK_BYTES = 1 << 20 };
    *tag = (closing_tag){.parser = XML_ParserCreate(NULL)};
    if (!tag->parser)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    XML_SetUserData(tag->parser, tag);
    XML_SetElementHandler(tag->parser, open_element, close_element);
    for (size_t at = 0; at < size; at += CHUNK_BYTES)
        if (!XML_Parse(tag->parser, xml + at, (int)(size - at < CHUNK_BYTES ? size - at : CHUNK_BYTES),
                       size - at <= CHUNK_BYTES))
            break;
    const enum XML_Error code = XML_GetErrorCode(tag->parser);
    XML_ParserFree(tag->parser);
    if (code == XML_ERROR_NO_MEMORY)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    if (code != XML_ERROR_ABORTED)
        return hx_fail(error, HX_BAD_INPUT, "this is not the XML of an OpenMM System: it has no list of <Forces>");
    if (memchr(xml, 0, tag->end))
        return hx_fail(error, HX_UNSUPPORTED, "a force cannot be added to XML in UTF-16: save the System as UTF-8");
    return HX_OK;
}

/* ---- The element ---- */

/* XML has no way to write most control characters, and would read the others as spaces. */
static void print_attribute(const char *name, const char *text, FILE *out) {
    if (!text)
        return;
    fprintf(out, " %s=\"", name);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (strchr("<>&\"", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at < ' ' ? ' ' : *at, out);
    }
    fputc('"', out);
}

static void print_particles(const hx_velocity_force_text *force, FILE *out) {
    fputs("\t\t\t<Particles>\n", out);
    for (int32_t particle = 0; particle < force->particle_count; particle++) {
        fputs("\t\t\t\t<Particle", out);
        for (int i = 0; i < force->parameter_count; i++)
            fprintf(out, " param%d=\"%s\"", i + 1, hx_number_to_text(force->parameters[i][particle]).text);
        fputs("/>\n", out);
    }
    fputs("\t\t\t</Particles>\n", out);
}

static void print_force(const hx_velocity_force_text *force, FILE *out) {
    static const char *const pair[] = {"pairx", "pairy", "pairz"}, *const body[] = {"bodyx", "bodyy", "bodyz"};
    fprintf(out, "\t<Force type=\"VelocityForce\" version=\"1\" cutoff=\"%s\" periodic=\"%d\" thermostat=\"%d\"",
            hx_number_to_text(force->cutoff).text, force->periodic, force->thermostat);
    print_attribute("name", force->name, out);
    print_attribute("radial", force->radial, out);
    for (int axis = 0; axis < 3; axis++) {
        print_attribute(pair[axis], force->pair[axis], out);
        print_attribute(body[axis], force->body[axis], out);
    }
    print_attribute("definitions", force->definitions, out);
    fputs(">\n\t\t\t<PerParticleParameters>\n", out);
    for (int i = 0; i < force->parameter_count; i++) {
        fputs("\t\t\t\t<Parameter", out);
        print_attribute("name", force->parameter_names[i], out);
        fputs("/>\n", out);
    }
    fputs("\t\t\t</PerParticleParameters>\n\t\t\t<GlobalParameters>\n", out);
    for (int i = 0; i < force->global_count; i++) {
        fprintf(out, "\t\t\t\t<Parameter default=\"%s\"", hx_number_to_text(force->globals[i].default_value).text);
        print_attribute("name", force->globals[i].name, out);
        fputs("/>\n", out);
    }
    fputs("\t\t\t</GlobalParameters>\n", out);
    if (force->parameter_count > 0)
        print_particles(force, out);
    fputs("\t\t</Force>\n\t", out);
}

/* What the reader could only report by a line of XML that the user never saw. */
static hx_status check_numbers(const hx_velocity_force_text *force, hx_error *error) {
    if (force->parameter_count > HX_MAX_VELOCITY_PARAMETERS)
        return hx_fail(error, HX_LIMIT_EXCEEDED, "%d per-particle parameters are past the limit of %d",
                       force->parameter_count, HX_MAX_VELOCITY_PARAMETERS);
    for (int i = 0; i < force->parameter_count; i++)
        for (int32_t particle = 0; particle < force->particle_count; particle++)
            if (!isfinite(force->parameters[i][particle]))
                return hx_fail(error, HX_BAD_INPUT, "the parameter %.80s of particle %d is not finite",
                               force->parameter_names[i], particle);
    for (int i = 0; i < force->global_count; i++)
        if (!isfinite(force->globals[i].default_value))
            return hx_fail(error, HX_BAD_INPUT, "the default of %.80s is not finite", force->globals[i].name);
    return isfinite(force->cutoff) ? HX_OK : hx_fail(error, HX_BAD_INPUT, "the cutoff is not finite");
}

hx_status hx_velocity_force_add(const char *xml, size_t size, const hx_velocity_force_text *force, char **result,
                                size_t *result_size, hx_error *error) {
    *result = NULL;
    HX_TRY(check_numbers(force, error));
    for (; size > 0 && *xml && strchr(" \t\r\n", *xml); size--) /* expat allows none before a declaration */
        xml++;
    closing_tag tag;
    HX_TRY(find_closing_tag(xml, size, &tag, error));
    FILE *out = open_memstream(result, result_size);
    if (!out)
        return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
    fwrite(xml, 1, tag.start, out);
    fputs(tag.is_empty ? "<Forces>\n\t" : "", out);
    print_force(force, out);
    fputs("</Forces>", out);
    fwrite(xml + tag.end, 1, size - tag.end, out);
    const bool failed = ferror(out);
    if (fclose(out) == 0 && !failed)
        return HX_OK;
    free(*result);
    *result = NULL;
    return hx_fail(error, HX_OUT_OF_MEMORY, "the host is out of memory");
}

hx_status hx_system_check_equilibrium(const hx_system *system, const char *what, hx_error *error) {
    if (!system->velocity_force || system->velocity_force->thermostat)
        return HX_OK;
    return hx_fail(error, HX_UNSUPPORTED,
                   "%s needs replicas in equilibrium, but the System has a velocity force that is not declared a "
                   "thermostat. Declare it one only if it keeps the Boltzmann distribution of the System's energy",
                   what);
}
