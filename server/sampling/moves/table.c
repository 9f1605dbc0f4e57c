#include "sampling/moves/table.h"

#include "sampling/moves/flips.h"
#include "sampling/moves/local_md.h"
#include "sampling/moves/water_exchange.h"

const hx_move_type *const hx_move_types[HX_MOST_MOVE_TYPES + 1] = {
    &hx_local_md_type,
    &hx_water_exchange_type,
    &hx_flips_type,
};

hx_move_list hx_moves_of_run(const hx_run_spec *spec) {
    hx_move_list moves = {0};
    for (const hx_move_type *const *type = hx_move_types; *type; type++) {
        const hx_move move = (*type)->of_run(spec);
        if (move.amount != 0)
            moves.items[moves.count++] = move;
    }
    return moves;
}

void hx_moves_complete_options(hx_run_options *options, int64_t steps_per_iteration) {
    for (const hx_move_type *const *type = hx_move_types; *type; type++)
        if ((*type)->complete)
            (*type)->complete(options, steps_per_iteration);
}

hx_status hx_move_check(const hx_move *move, const hx_system *system, hx_error *error) {
    if (system->velocity_force)
        return hx_fail(error, HX_UNSUPPORTED, "%s cannot take a System with a force that depends on velocity",
                       move->type->name);
    return move->type->check(move->options, system, error);
}

hx_status hx_moves_check_run(const hx_run_spec *spec, hx_error *error) {
    const hx_move_list moves = hx_moves_of_run(spec);
    for (const hx_move *move = moves.items; move < moves.items + moves.count; move++) {
        if (!move->type->has_options)
            continue;
        HX_TRY(hx_move_check(move, spec->states[0]->system, error));
        HX_TRY(move->type->check_run(spec, error));
    }
    return HX_OK;
}
