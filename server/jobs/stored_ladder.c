#include "jobs/stored_ladder.h"

#include "sampling/samplers/exchange.h"

#include <math.h>
#include <string.h>

json_t *hx_next_stored_state(const char **cursor, const char *end) {
    json_error_t parsed;
    *cursor += strspn(*cursor, "[, \n");
    json_t *state = json_loadb(*cursor, (size_t)(end - *cursor), JSON_DISABLE_EOF_CHECK, &parsed);
    if (state)
        *cursor += parsed.position;
    return state;
}

static double thermal_energy_of(const json_t *state) {
    return hx_thermal_energy(&(hx_state){.temperature = json_number_value(json_object_get(state, "temperature"))});
}

hx_thermal_energies hx_stored_thermal_energies(const char *states) {
    const char *end = states + strlen(states);
    double first = NAN, last = NAN;
    bool all_agree = true;
    for (json_t *state; (state = hx_next_stored_state(&states, end)); json_decref(state)) {
        last = thermal_energy_of(state);
        first = isnan(first) ? last : first;
        all_agree &= last == first;
    }
    const double of_ends = first > 0 && last == first && strcmp(states, "]") == 0 ? first : NAN;
    return (hx_thermal_energies){.of_all = all_agree ? of_ends : NAN, .of_ends = of_ends};
}

double hx_stored_thermal_energy(const char *states, int index) {
    const char *end = states + strlen(states);
    for (int i = 0; i < index; i++)
        json_decref(hx_next_stored_state(&states, end));
    json_t *state = hx_next_stored_state(&states, end);
    const double energy = thermal_energy_of(state);
    json_decref(state);
    return energy;
}
