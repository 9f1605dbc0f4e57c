/* A bias is a Fourier series in the motion's coordinate s, written as P(cos s) + sin s Q(cos s). Its forces are read
 * from XML like any others, in a System of one term's atoms, and then put into a copy of the user's. */
#include "model/motions/bias.h"

#include "model/overrides.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A row has the motion's scale and offset, then the powers of P, then those of Q. */
enum { WAVES = 16, FIRST_P = 2, FIRST_Q = FIRST_P + WAVES + 1, COLUMNS = FIRST_Q + WAVES };

enum { TWISTS, CHAIRS, FORMS };

#define TEXT(number) #number
#define TEXT_OF(macro) TEXT(macro)

static const char *const coordinates[FORMS] = {
    "scale*(first+" TEXT_OF(HX_TWIST_SHARE) "*sin(dihedral(p5,p2,p3,p6)-first-offset))",
    "scale*(first+dihedral(p3,p4,p5,p6)+dihedral(p5,p6,p1,p2))",
};

static int form_of(const hx_motion *motion) {
    return motion->kind == HX_MOTION_CHAIR ? CHAIRS : TWISTS;
}

static int32_t count_of_form(const hx_motions *motions, int form) {
    int32_t count = 0;
    for (int i = 0; i < motions->count; i++)
        count += form_of(&motions->items[i]) == form;
    return count;
}

double hx_curve_angle(int point) {
    return 2 * M_PI * point / HX_CURVE_POINTS - M_PI;
}

double hx_curve_value(const hx_curve *curve, double angle) {
    const double place = (remainder(angle, 2 * M_PI) + M_PI) / (2 * M_PI) * HX_CURVE_POINTS,
                 share = place - floor(place);
    const int point = (int)place % HX_CURVE_POINTS;
    return (1 - share) * curve->at[point] + share * curve->at[(point + 1) % HX_CURVE_POINTS];
}

/* ---- The System ---- */

static const char *polynomial(hx_build *build, int first, int end) {
    const char *text = hx_scratch_format(build, "a%d", end - 1);
    for (int column = end - 2; column >= first; column--)
        text = hx_scratch_format(build, "a%d+c*(%s)", column, text);
    return text;
}

static const char *force_xml(hx_build *build, int form) {
    const char *names = "<Parameter name='scale'/><Parameter name='offset'/>";
    for (int column = FIRST_P; column < COLUMNS; column++)
        names = hx_scratch_format(build, "%s<Parameter name='a%d'/>", names, column);
    return hx_scratch_format(build,
                             "<Force type='CustomCompoundBondForce' version='3' name='bias' particles='%d' "
                             "energy='%s+sin(s)*(%s); c=cos(s); s=%s; first=dihedral(p1,p2,p3,p4)'>"
                             "<PerBondParameters>%s</PerBondParameters><GlobalParameters/><Bonds/><Functions/></Force>",
                             HX_MOTION_ATOMS, polynomial(build, FIRST_P, FIRST_Q), polynomial(build, FIRST_Q, COLUMNS),
                             coordinates[form], names);
}

typedef struct {
    const hx_system *system;
    const hx_motions *motions;
    hx_system *forms, *biased;
} request;

static void read_forms(hx_build *build, request *job) {
    const char *xml = hx_scratch_format(
        build,
        "<System type='System' version='1'><PeriodicBoxVectors><A x='1' y='0' z='0'/><B x='0' y='1' z='0'/>"
        "<C x='0' y='0' z='1'/></PeriodicBoxVectors><Particles><Particle mass='1'/></Particles><Constraints/>"
        "<Forces>%s%s</Forces></System>",
        force_xml(build, TWISTS), force_xml(build, CHAIRS));
    hx_error error;
    if (hx_system_parse(xml, strlen(xml), &hx_default_model_limits, &job->forms, &error) != HX_OK)
        hx_build_fail(build, error.status, "%s", error.message);
}

/* All of its rows vary. */
static void add_force(hx_build *build, const request *job, int form) {
    hx_system *biased = job->biased;
    const int32_t count = count_of_form(job->motions, form);
    hx_force *force = &biased->forces[biased->force_count];
    *force = job->forms->forces[form];
    hx_term_force *terms = &force->terms;
    terms->periodic = biased->periodic;
    terms->atoms = HX_KEEP(build, (size_t)count * HX_MOTION_ATOMS, int32_t);
    terms->parameters = HX_KEEP(build, (size_t)count * COLUMNS, double);
    int32_t *rows = HX_KEEP(build, count, int32_t);
    for (const hx_motion *motion = job->motions->items; terms->count < count; motion++) {
        if (form_of(motion) != form)
            continue;
        memcpy(terms->atoms + (size_t)terms->count * HX_MOTION_ATOMS, motion->atoms, sizeof motion->atoms);
        terms->parameters[(size_t)terms->count * COLUMNS] = motion->scale;
        terms->parameters[(size_t)terms->count * COLUMNS + 1] = motion->offset;
        rows[terms->count] = terms->count;
        terms->count++;
    }
    hx_parameter_table *table = &terms->table;
    table->force = biased->force_count++;
    table->row_count = table->varying_count = count;
    table->values = terms->parameters;
    table->varying_rows = table->varying_places = rows;
    table->first_row = biased->parameter_row_count;
    table->first_value = biased->parameter_value_count;
    table->first_varying_value = biased->varying_value_count;
    biased->parameter_tables[biased->parameter_table_count++] = table;
    biased->parameter_row_count += count;
    biased->parameter_value_count += (size_t)count * COLUMNS;
    biased->varying_value_count += (size_t)count * COLUMNS;
}

static void make_biased(hx_build *build, void *argument) {
    request *job = argument;
    read_forms(build, job);
    job->biased = hx_system_copy_with_room(build, job->system, FORMS);
    for (int form = 0; form < FORMS; form++)
        if (count_of_form(job->motions, form) > 0)
            add_force(build, job, form);
}

hx_status hx_system_with_bias(const hx_system *system, const hx_motions *motions, hx_system **biased, hx_error *error) {
    request job = {.system = system, .motions = motions};
    hx_arena *arena = NULL;
    *biased = NULL;
    const hx_status status = hx_build_run(make_biased, &job, &arena, error);
    if (status != HX_OK) {
        hx_system_free(job.forms);
        return status;
    }
    hx_arena_adopt(&arena, job.forms->arena);
    job.biased->arena = arena;
    *biased = job.biased;
    return HX_OK;
}

/* ---- States ---- */

/* cos(n s) is the Chebyshev polynomial T_n of cos s, and sin(n s) is sin s times U_(n-1). Both follow one recurrence.
 */
static void write_powers(const hx_curve *curve, double row[COLUMNS]) {
    double t[WAVES + 2][WAVES + 2] = {{1}, {0, 1}}, u[WAVES + 2][WAVES + 2] = {{0}, {1}};
    double cosines[HX_CURVE_POINTS], sines[HX_CURVE_POINTS];
    for (int point = 0; point < HX_CURVE_POINTS; point++)
        sincos(hx_curve_angle(point) + M_PI, &sines[point], &cosines[point]);
    memset(row + FIRST_P, 0, (COLUMNS - FIRST_P) * sizeof *row);
    for (int n = 0; n <= WAVES; n++) {
        double even = 0, odd = 0;
        for (int point = 0; point < HX_CURVE_POINTS; point++) {
            even += curve->at[point] * cosines[n * point % HX_CURVE_POINTS];
            odd += curve->at[point] * sines[n * point % HX_CURVE_POINTS];
        }
        const double weight = (n == 0 ? 1.0 : n % 2 ? -2.0 : 2.0) / HX_CURVE_POINTS; /* the points start at -pi */
        for (int power = 0; power <= n; power++) {
            if (n >= 2) {
                t[n][power] = (power > 0 ? 2 * t[n - 1][power - 1] : 0) - t[n - 2][power];
                u[n][power] = (power > 0 ? 2 * u[n - 1][power - 1] : 0) - u[n - 2][power];
            }
            row[FIRST_P + power] += weight * even * t[n][power];
            if (power < WAVES)
                row[FIRST_Q + power] += weight * odd * u[n][power];
        }
    }
}

hx_status hx_state_with_bias(const hx_state *state, const hx_system *biased, const hx_motions *motions,
                             const hx_curve *curves, hx_state **result, hx_error *error) {
    HX_TRY(hx_state_copy(state, biased, result, error));
    double *row = (*result)->parameters + biased->varying_value_count - (size_t)motions->count * COLUMNS;
    for (int form = 0; form < FORMS; form++) {
        for (int i = 0; i < motions->count; i++) {
            if (form_of(&motions->items[i]) != form)
                continue;
            row[0] = motions->items[i].scale;
            row[1] = motions->items[i].offset;
            write_powers(curves ? &curves[i] : &(hx_curve){{0}}, row);
            row += COLUMNS;
        }
    }
    return HX_OK;
}
