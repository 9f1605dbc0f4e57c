/* Small Systems for the model's tests, written as text. Strings live until the program ends. */
#ifndef HX_TESTS_MODEL_SAMPLES_H
#define HX_TESTS_MODEL_SAMPLES_H

#include "model/ladder.h"

char *text_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *repeated(const char *text, int times);

/* `text` with the first `old` replaced. */
char *edited(const char *text, const char *old, const char *replacement);

/* A System in a cube of 3 nm. The arguments are the insides of its three lists. */
char *system_xml(const char *particles, const char *constraints, const char *forces);

/* The same, of four atoms of mass 12 without constraints. */
char *four_atoms(const char *forces);

/* A NonbondedForce on four atoms, with PME, a net charge of 0.5, and offsets that follow `lambda`. */
extern const char nonbonded_xml[];
extern const char barostat_xml[];

/* A periodic CustomNonbondedForce on four atoms, whose parameter `e` is 1, 2, 2 and 0, with the global `g` at 1. */
char *pair_force_xml(const char *energy, const char *attributes, const char *children);

/* Ends the program if the System is refused. */
hx_system *must_parse(const char *xml);

/* A CustomExternalForce in x, y and z, with the parameters a and b, the global g (6 by default), and the tables
 * steps(i), grid(i, j), curve(x), wave(x) and surface(x, y). */
char *expression_xml(const char *energy);

typedef struct {
    double x, y, z, a, b, g;
} point;

typedef struct {
    double energy;
    double derivatives[3]; /* in x, y and z */
} outcome;

/* A point's measures, in the order that the System's one force takes them. */
void measures_at(const hx_system *system, point at, double measures[3]);
outcome outcome_of(const hx_system *system, double energy, const double *derivatives);
outcome evaluate(const hx_system *system, point at);

/* A random expression, and its value at `at` by plain recursion. Near that point it is smooth and moderate. */
typedef struct {
    const char *text;
    point at;
    double value;
} sample;
sample random_expression(unsigned seed);

/* The expressions that are printed as C: random ones, after some that chance would miss. */
enum { PRINTED_COUNT = 150 };
sample printed_expression(int index);

#endif
