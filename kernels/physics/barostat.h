/* Monte Carlo volume moves, with the rules of OpenMM's barostats. A move multiplies each Cartesian component of the box
 * vectors, and of each molecule's centre (the plain mean of its unwrapped positions), by that axis's scale.
 *
 * The move at step s draws hx_random(seed, stream, s, 0, HX_RANDOM_BAROSTAT, retry): x sizes it, y decides it, and z
 * chooses its axes. These few numbers for each replica are double in every build. */
#ifndef HX_PHYSICS_BAROSTAT_H
#define HX_PHYSICS_BAROSTAT_H

#include "physics/random.h"

enum { HX_AXIS_X = 1, HX_AXIS_Y = 2, HX_AXIS_Z = 4, HX_AXES_ALL = 7 };

typedef struct {
    double scale_x, scale_y, scale_z;
    double volume;
    double new_volume; /* not positive: the scales are 1, and the move will be rejected */
} hx_volume_move;

/* The tuned size of moves along one axis; 0 stands for a fresh start. */
HX_FN double hx_volume_step(double tuned_step, double volume) {
    return tuned_step > 0 ? tuned_step : 0.01 * volume;
}

/* Changes the volume by up to `volume_step` either way, by scaling the given axes alike. */
HX_FN hx_volume_move hx_volume_propose(int axes, double volume, double volume_step, hx_random_block random) {
    const double new_volume = volume + volume_step * (2 * hx_uniform_double(random.x) - 1);
    const double ratio = new_volume > 0 ? new_volume / volume : 1;
    const bool one_axis = (axes & (axes - 1)) == 0;
    const double scale = one_axis ? ratio : axes == HX_AXES_ALL ? cbrt(ratio) : sqrt(ratio);
    const hx_volume_move move = {axes & HX_AXIS_X ? scale : 1, axes & HX_AXIS_Y ? scale : 1,
                                 axes & HX_AXIS_Z ? scale : 1, volume, new_volume};
    return move;
}

/* 0, 1 or 2: one of the axes in `choices`, each as likely as the others. */
HX_FN int hx_volume_choose_axis(int choices, hx_random_block random) {
    const int has_x = choices & 1, has_y = choices >> 1 & 1, has_z = choices >> 2 & 1;
    const int pick = (int)(random.z % (uint32_t)(has_x + has_y + has_z));
    return pick < has_x ? 0 : pick < has_x + has_y ? 1 : 2;
}

/* Makes z take back what a move in x and y does to the volume. */
HX_FN void hx_volume_hold(hx_volume_move *move) {
    move->scale_z = 1 / (move->scale_x * move->scale_y);
    if (move->new_volume > 0)
        move->new_volume = move->volume;
}

/* What a surface tension (bar nm) adds to the energy change of a move that starts at this area in x and y. */
HX_FN double hx_volume_surface_work(const hx_volume_move *move, double surface_tension, double area) {
    return -surface_tension * HX_BAR_NM3_IN_KJ_MOL * area * (move->scale_x * move->scale_y - 1);
}

/* `energy_change` includes the terms in 1 / V; +infinity or NaN rejects. The pressure is in bar. */
HX_FN bool hx_volume_accept(const hx_volume_move *move, double energy_change, double pressure, double temperature,
                            int32_t molecule_count, hx_random_block random) {
    if (move->new_volume <= 0)
        return false;
    const double work = energy_change + pressure * HX_BAR_NM3_IN_KJ_MOL * (move->new_volume - move->volume);
    const double log_odds = molecule_count * log(move->new_volume / move->volume) - work / (HX_BOLTZMANN * temperature);
    return log(hx_uniform_double(random.y)) < log_odds;
}

/* Counts a move in its axis's tuning, and keeps between a quarter and three quarters of moves accepted. */
HX_FN void hx_volume_adapt(const hx_volume_move *move, bool was_accepted, double *tuned_step, int32_t *attempted,
                           int32_t *accepted) {
    *tuned_step = hx_volume_step(*tuned_step, move->volume);
    *attempted += 1;
    *accepted += was_accepted ? 1 : 0;
    const bool too_few = *accepted<0.25 * *attempted, too_many = *accepted> 0.75 * *attempted;
    if (*attempted < 10 || !(too_few || too_many))
        return;
    *tuned_step = too_few ? *tuned_step / 1.1 : fmin(*tuned_step * 1.1, 0.3 * move->volume);
    *attempted = 0;
    *accepted = 0;
}

#endif
