/* One thermodynamic state of a System, with the energy terms that follow from it and exert no force. Immutable. */
#ifndef HX_MODEL_STATE_H
#define HX_MODEL_STATE_H

#include "model/parameters.h"

typedef struct {
    const hx_system *system;
    double temperature;
    double pressure; /* bar; 0 without a barostat */
    double *globals; /* [system->global_count] */
    /* [system->varying_value_count]: the rows that vary, table after table. hx_state_row finds any row. */
    double *parameters;
    /* Force f adds constant_energies[f] + volume_coefficients[f] / V to its energy. The first is Ewald's self energy;
     * the second holds the long-range corrections and the background that neutralises a net charge. */
    double *constant_energies;
    double *volume_coefficients;
    double net_charge; /* under PME; else 0 */
} hx_state;

/* Copies `globals`. The System must outlive the state. */
hx_status hx_state_create(const hx_system *system, double temperature, double pressure, const double *globals,
                          hx_state **state, hx_error *error);

/* The same with values of its own, which it copies. They may change only rows that vary in `system` (parameters.h). */
hx_status hx_state_create_with(const hx_system *system, double temperature, double pressure, const double *globals,
                               const hx_overrides *overrides, hx_state **state, hx_error *error);

/* The state a `share` of the way from `a` to `b` in temperature, pressure, globals and tables. What they agree in is
 * kept exactly. They are of one System, like those of hx_states_equal. */
hx_status hx_state_between(const hx_state *a, const hx_state *b, double share, hx_state **state, hx_error *error);
bool hx_states_equal(const hx_state *a, const hx_state *b);

/* The same state of another System, which may differ from the state's own only in its fit (fit.h), or in
 * forces at the end of its list, whose rows are then left zero. */
hx_status hx_state_copy(const hx_state *state, const hx_system *system, hx_state **copy, hx_error *error);
void hx_state_free(hx_state *state);

/* A row of one of the tables of the state's System, before any offsets. */
static inline const double *hx_state_row(const hx_state *state, const hx_parameter_table *table, int32_t row) {
    return hx_row_varies(table, row) ? state->parameters + hx_varying_row_at(table, row)
                                     : table->values + (size_t)row * table->column_count;
}

/* All of its rows: [row_count][column_count]. */
void hx_state_table(const hx_state *state, const hx_parameter_table *table, double *values);

/* The same, in scratch memory. */
void *hx_state_scratch_table(hx_build *build, const hx_state *state, const hx_parameter_table *table);

/* Whether the state has other values than the System's, in the columns from `first_column` on. */
bool hx_state_changes_table(const hx_state *state, const hx_parameter_table *table, int first_column);

/* The override that gives a table's varying rows this state's values, to store the state or make another like it. It
 * points into the state. */
hx_override hx_state_override(const hx_state *state, int table);

/* The NonbondedForce's parameters in this state, offsets applied: [atom_count] and [exception_count]. The System must
 * have one. */
void hx_state_particles(const hx_state *state, hx_charge_lj *particles);
void hx_state_exceptions(const hx_state *state, hx_charge_lj *exceptions);

#endif
