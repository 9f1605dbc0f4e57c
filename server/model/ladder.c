/* Combines a table with the other sources of parameters into states. */
#include "model/ladder.h"

#include "base/build.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double default_temperature = 300;

/* What a column or a setting sets. A System may have a global named "temperature", which then follows it. */
typedef struct {
    int global; /* or -1 */
    bool temperature;
    bool pressure;
} target;

typedef struct {
    double temperature;
    double pressure;
    double *globals;
} conditions;

typedef struct {
    const hx_system *system;
    const hx_ladder_sources *sources;
    hx_ladder *ladder;
    hx_ladder_progress progress;
} request;

/* ---- Names ---- */

/* Equal but for letter case, spaces, hyphens and underscores. */
static bool spelt_alike(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, " -_");
        b += strspn(b, " -_");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

/* The global with exactly this name, else the only one that is spelt alike, else -1. */
static int find_global(const hx_system *system, const char *name) {
    int found = hx_system_find_global(system, name);
    if (found >= 0)
        return found;
    for (int i = 0; i < system->global_count; i++) {
        if (!spelt_alike(name, system->globals[i].name))
            continue;
        if (found >= 0)
            return -1;
        found = i;
    }
    return found;
}

/* Whether `name` is the quantity, alone or with its unit, as in "Temperature (K)". */
static bool names_quantity(hx_build *build, const char *name, const char *quantity, const char *unit) {
    static const char *const brackets[][2] = {{"", ""}, {"(", ")"}, {"[", "]"}, {"/", ""}};
    for (size_t i = 0; i < sizeof brackets / sizeof *brackets; i++)
        if (spelt_alike(name, hx_scratch_format(build, "%s%s%s%s", quantity, brackets[i][0], unit, brackets[i][1])))
            return true;
    return spelt_alike(name, quantity);
}

static _Noreturn void fail_unknown(hx_build *build, const hx_system *system, const char *name, bool is_column) {
    hx_nearest_name nearest = {.wanted = name};
    for (int i = 0; i < system->global_count; i++)
        hx_nearest_name_offer(&nearest, system->globals[i].name);
    if (is_column) {
        hx_nearest_name_offer(&nearest, "temperature");
        hx_nearest_name_offer(&nearest, "pressure");
    }
    const char *cause = is_column ? "is not temperature (in K), pressure (in bar) or a global parameter of the System"
                                  : "is not a global parameter of the System";
    if (!nearest.best)
        hx_build_fail(build, HX_BAD_INPUT, "\"%.80s\" %s, which has none", name, cause);
    hx_build_fail(build, HX_BAD_INPUT, "\"%.80s\" %s; the nearest name is \"%.80s\"", name, cause, nearest.best);
}

static _Noreturn void fail_without_barostat(hx_build *build, const hx_system *system) {
    hx_build_fail(
        build, HX_BAD_INPUT, "a pressure is given, but the System has no barostat%s, or leave the pressure out",
        system->barostat.kind == HX_BAROSTAT_NONE ? ": add a MonteCarloBarostat to it"
                                                  : " that is on: give its barostat a frequency other than 0");
}

/* A column such as "state" or "window" that only numbers the rows. */
static bool counts_rows(const hx_table *table, int column) {
    static const char *const names[] = {"index", "state", "window", "replica", "row", "id"};
    bool counts = false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        counts |= spelt_alike(table->columns[column], names[i]);
    const double *values = table->values + column;
    for (int32_t row = 0; counts && row < table->row_count; row++)
        counts = values[(size_t)row * table->column_count] == row + (values[0] == 1);
    return counts;
}

static target find_target(hx_build *build, const hx_system *system, const hx_table *table, int column) {
    const char *name = table->columns[column];
    target found = {find_global(system, name), names_quantity(build, name, "temperature", "K"),
                    names_quantity(build, name, "pressure", "bar")};
    if (found.pressure && found.global < 0 && !hx_barostat_acts(&system->barostat))
        fail_without_barostat(build, system);
    if (found.global < 0 && !found.temperature && !found.pressure && !counts_rows(table, column))
        fail_unknown(build, system, name, true);
    return found;
}

static target *find_targets(hx_build *build, const hx_system *system, const hx_table *table) {
    build->place = table->lines ? hx_scratch_format(build, "line %d", table->lines[0]) : NULL;
    target *targets = HX_SCRATCH(build, table->column_count, target);
    for (int i = 0; i < table->column_count; i++) {
        const target now = targets[i] = find_target(build, system, table, i);
        for (int j = 0; j < i; j++)
            if ((now.global >= 0 && now.global == targets[j].global) || (now.temperature && targets[j].temperature) ||
                (now.pressure && targets[j].pressure))
                hx_build_fail(build, HX_BAD_INPUT, "the column \"%.80s\" is given twice", table->columns[i]);
    }
    return targets;
}

/* ---- States ---- */

static conditions conditions_without_table(hx_build *build, request *job) {
    const hx_system *system = job->system;
    const hx_ladder_sources *sources = job->sources;
    job->progress.stage = HX_LADDER_PRESSURE;
    const hx_barostat barostat = hx_frame_barostat(sources->frame, system);
    if (!isnan(sources->pressure) && !hx_barostat_acts(&barostat))
        fail_without_barostat(build, system);
    conditions base = {sources->temperature, sources->pressure, HX_SCRATCH(build, system->global_count, double)};
    const bool has_temperature = barostat.kind != HX_BAROSTAT_NONE || barostat.temperature != 0;
    if (isnan(base.temperature))
        base.temperature = has_temperature ? barostat.temperature : default_temperature;
    if (isnan(base.pressure))
        base.pressure = barostat.pressure;

    for (int i = 0; i < system->global_count; i++)
        base.globals[i] = system->globals[i].default_value;
    for (int i = 0; sources->frame && i < sources->frame->parameter_count; i++) {
        const int global = hx_system_find_global(system, sources->frame->parameters[i].name);
        if (global >= 0)
            base.globals[global] = sources->frame->parameters[i].default_value;
    }
    job->progress.stage = HX_LADDER_SETTINGS;
    for (int i = 0; i < sources->setting_count; i++) {
        const int global = hx_system_find_global(system, sources->settings[i].name);
        if (global < 0)
            fail_unknown(build, system, sources->settings[i].name, false);
        base.globals[global] = sources->settings[i].default_value;
    }
    return base;
}

static void apply_row(const hx_table *table, const target *targets, int32_t row, conditions *now) {
    for (int column = 0; column < table->column_count; column++) {
        const double value = table->values[(size_t)row * table->column_count + column];
        if (targets[column].global >= 0)
            now->globals[targets[column].global] = value;
        if (targets[column].temperature)
            now->temperature = value;
        if (targets[column].pressure)
            now->pressure = value;
    }
}

/* The caller closes the ladder if this fails. */
static void fill_ladder(hx_build *build, void *argument) {
    request *job = argument;
    const hx_table *table = job->sources->table;
    hx_ladder *ladder = job->ladder;
    const int32_t overridden = job->sources->override_count;
    const int32_t count = table ? table->row_count : overridden > 0 ? overridden : 1;
    if (overridden > 1 && overridden != count)
        hx_build_fail(build, HX_BAD_INPUT, "the ladder has %d rows, but parameter tables are given for %d states",
                      count, overridden);
    if (count < 1)
        hx_build_fail(build, HX_BAD_INPUT, "the ladder has no rows");
    conditions now = conditions_without_table(build, job);
    job->progress.stage = HX_LADDER_COLUMNS;
    const target *targets = table ? find_targets(build, job->system, table) : NULL;
    ladder->states = calloc(count, sizeof *ladder->states);
    if (!ladder->states)
        hx_build_fail(build, HX_OUT_OF_MEMORY, "the host is out of memory");
    for (int32_t row = 0; row < count; row++, ladder->count++) {
        job->progress = (hx_ladder_progress){HX_LADDER_STATES, row};
        if (table)
            apply_row(table, targets, row, &now);
        if (table && table->lines)
            build->place = hx_scratch_format(build, "line %d", table->lines[row + 1]);
        else if (table || overridden > 0)
            build->place = hx_scratch_format(build, "state %d", row);
        const hx_overrides own = overridden > 0 ? job->sources->overrides[row % overridden] : (hx_overrides){0};
        const double pressure = hx_barostat_acts(&job->system->barostat) ? now.pressure : 0;
        if (row > 0 && job->system->barostat.keeps_volume && pressure != ladder->states[0]->pressure)
            hx_build_fail(build, HX_BAD_INPUT,
                          "the states' pressures differ, but the System's membrane barostat keeps the volume constant");
        hx_error error;
        if (hx_state_create_with(job->system, now.temperature, pressure, now.globals, &own, &ladder->states[row],
                                 &error))
            hx_build_fail(build, error.status, "%s", error.message);
    }
}

hx_status hx_ladder_create(const hx_system *system, const hx_ladder_sources *sources, hx_ladder *ladder,
                           hx_error *error) {
    *ladder = (hx_ladder){0};
    request job = {system, sources, ladder, {HX_LADDER_SIZES, 0}};
    const hx_status status = hx_build_run(fill_ladder, &job, NULL, error);
    if (status != HX_OK) {
        hx_ladder_close(ladder);
        ladder->failed_at = job.progress;
    }
    return status;
}

static bool fails_at(const hx_system *system, const hx_ladder_sources *sources, hx_ladder_progress point) {
    hx_ladder ladder;
    hx_error error;
    if (hx_ladder_create(system, sources, &ladder, &error) != HX_OK)
        return ladder.failed_at.stage == point.stage && ladder.failed_at.state == point.state;
    hx_ladder_close(&ladder);
    return false;
}

/* A source is at fault if the fault goes without it. So is a table whose row or line the message names. */
hx_ladder_fault hx_ladder_find_fault(const hx_system *system, hx_ladder_sources sources, hx_ladder_progress failed_at) {
    const hx_table *table = sources.table;
    const bool names_row =
        table && failed_at.stage == HX_LADDER_STATES && (table->lines || sources.override_count == 0);
    sources.table = NULL;
    if (names_row || (table && !fails_at(system, &sources, failed_at)))
        return HX_LADDER_FAULT_IN_TABLE;
    const bool had_settings = sources.setting_count > 0;
    sources.setting_count = 0;
    return had_settings && !fails_at(system, &sources, failed_at) ? HX_LADDER_FAULT_IN_SETTINGS
                                                                  : HX_LADDER_FAULT_ELSEWHERE;
}

void hx_ladder_close(hx_ladder *ladder) {
    for (int32_t i = 0; i < ladder->count; i++)
        hx_state_free(ladder->states[i]);
    free(ladder->states);
    *ladder = (hx_ladder){0};
}
