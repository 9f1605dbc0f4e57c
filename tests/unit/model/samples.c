#include "samples.h"

#include "base/build.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static char *room_for(size_t length) {
    static hx_arena *strings;
    char *text = hx_arena_allocate(&strings, length + 1);
    if (!text)
        abort();
    return text;
}

char *text_of(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = room_for(length);
    va_start(arguments, format);
    vsnprintf(text, length + 1, format, arguments);
    va_end(arguments);
    return text;
}

char *repeated(const char *text, int times) {
    char *result = room_for(strlen(text) * times), *end = result;
    for (int i = 0; i < times; i++)
        end = stpcpy(end, text);
    return result;
}

char *edited(const char *text, const char *old, const char *replacement) {
    const char *found = strstr(text, old);
    if (!found) {
        fprintf(stderr, "the sample has no \"%s\"\n", old);
        abort();
    }
    return text_of("%.*s%s%s", (int)(found - text), text, replacement, found + strlen(old));
}

char *system_xml(const char *particles, const char *constraints, const char *forces) {
    return text_of("<?xml version='1.0' ?>\n<System type='System' version='1'>\n"
                   "<PeriodicBoxVectors><A x='3' y='0' z='0'/><B x='0' y='3' z='0'/><C x='0' y='0' z='3'/>"
                   "</PeriodicBoxVectors>\n<Particles>%s</Particles>\n<Constraints>%s</Constraints>\n"
                   "<Forces>\n%s</Forces>\n</System>\n",
                   particles, constraints, forces);
}

char *four_atoms(const char *forces) {
    return system_xml(repeated("<Particle mass='12'/>", 4), "", forces);
}

const char nonbonded_xml[] =
    "<Force type='NonbondedForce' version='4' method='4' cutoff='1' alpha='0' nx='0' ny='0' nz='0' "
    "ewaldTolerance='.0005' dispersionCorrection='0' rfDielectric='78.3' includeDirectSpace='1' "
    "useSwitchingFunction='0' switchingDistance='.8'>\n"
    "<GlobalParameters><Parameter name='lambda' default='0'/></GlobalParameters>\n"
    "<ParticleOffsets><Offset parameter='lambda' particle='2' q='.25' sig='0' eps='-.5'/>"
    "<Offset parameter='lambda' particle='0' q='-1' sig='0' eps='0'/>"
    "<Offset parameter='lambda' particle='2' q='.5' sig='.1' eps='0'/></ParticleOffsets>\n"
    "<ExceptionOffsets><Offset parameter='lambda' exception='1' q='2' sig='0' eps='1'/></ExceptionOffsets>\n"
    "<Particles><Particle q='1' sig='.3' eps='1'/><Particle q='-.5' sig='.3' eps='1'/>"
    "<Particle q='0' sig='.2' eps='.5'/><Particle q='0' sig='1' eps='0'/></Particles>\n"
    "<Exceptions><Exception p1='3' p2='0' q='0' sig='1' eps='0'/>\n<Exception p1='0' p2='1' q='.1' sig='.3' eps='.2'/>"
    "</Exceptions></Force>\n";

const char barostat_xml[] =
    "<Force type='MonteCarloBarostat' version='1' frequency='25' pressure='1.5' temperature='310'/>\n";

char *pair_force_xml(const char *energy, const char *attributes, const char *children) {
    return text_of("<Force type='CustomNonbondedForce' version='2' method='2' cutoff='1' energy='%s' %s>"
                   "<PerParticleParameters><Parameter name='e'/></PerParticleParameters>"
                   "<GlobalParameters><Parameter name='g' default='1'/></GlobalParameters><Particles>"
                   "<Particle param1='1'/><Particle param1='2'/><Particle param1='2'/><Particle param1='0'/>"
                   "</Particles><Exclusions/>%s</Force>\n",
                   energy, attributes, children);
}

hx_system *must_parse(const char *xml) {
    hx_system *system;
    hx_error error;
    if (hx_system_parse(xml, strlen(xml), &hx_default_model_limits, &system, &error) != HX_OK) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    return system;
}

static char *table_xml(const char *name, const char *type, const char *attributes, const char *digits) {
    char *values = text_of("%s", "");
    for (; *digits; digits++)
        values = text_of("%s<Value v='%c'/>", values, *digits);
    return text_of("<Function name='%s' type='%sFunction' %s><Values>%s</Values></Function>", name, type, attributes,
                   values);
}

char *expression_xml(const char *energy) {
    static const char *functions;
    if (!functions)
        functions = text_of(
            "%s%s%s%s%s", table_xml("steps", "Discrete1D", "", "314"),
            table_xml("grid", "Discrete2D", "xsize='3' ysize='2'", "123456"),
            table_xml("curve", "Continuous1D", "min='0' max='2'", "010"),
            table_xml("wave", "Continuous1D", "min='1' max='4' periodic='1'", "0300"),
            table_xml("surface", "Continuous2D", "xsize='3' ysize='2' xmin='0' xmax='2' ymin='0' ymax='4'", "010030"));
    return four_atoms(text_of("<Force type='CustomExternalForce' version='1' energy='%s'><PerParticleParameters>"
                              "<Parameter name='a'/><Parameter name='b'/></PerParticleParameters><GlobalParameters>"
                              "<Parameter name='g' default='6'/></GlobalParameters><Particles/>"
                              "<Functions>%s</Functions></Force>",
                              energy, functions));
}

void measures_at(const hx_system *system, point at, double measures[3]) {
    const hx_term_force *terms = &system->forces[0].terms;
    const double coordinates[] = {at.x, at.y, at.z};
    for (int m = 0; m < terms->measure_count; m++)
        measures[m] = coordinates[terms->measures[m].kind - HX_MEASURE_X];
}

outcome outcome_of(const hx_system *system, double energy, const double *derivatives) {
    const hx_term_force *terms = &system->forces[0].terms;
    outcome result = {.energy = energy};
    for (int m = 0; m < terms->measure_count; m++)
        result.derivatives[terms->measures[m].kind - HX_MEASURE_X] = derivatives[m];
    return result;
}

outcome evaluate(const hx_system *system, point at) {
    const hx_formula *formula = system->forces[0].terms.formula;
    double measures[3], derivatives[3], *scratch = malloc(hx_formula_scratch_size(formula) * sizeof *scratch);
    measures_at(system, at, measures);
    const hx_formula_inputs inputs = {measures, (double[]){at.a, at.b}, &at.g};
    const double energy = hx_formula_evaluate(formula, &inputs, derivatives, scratch);
    free(scratch);
    return outcome_of(system, energy, derivatives);
}
