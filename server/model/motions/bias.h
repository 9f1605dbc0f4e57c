/* A bias on each of some motions, as forces of a System whose parameters belong to its states. */
#ifndef HX_MODEL_MOTIONS_BIAS_H
#define HX_MODEL_MOTIONS_BIAS_H

#include "model/motions/motion.h"

enum { HX_CURVE_POINTS = 96 };

/* An energy along a motion, in kJ/mol, at even steps from -pi on. As a bias it is felt through its first 16 waves. */
typedef struct {
    double at[HX_CURVE_POINTS];
} hx_curve;

double hx_curve_angle(int point);

/* Interpolates, for any angle. */
double hx_curve_value(const hx_curve *curve, double angle);

/* The System with a bias on each motion. It follows from those two alone, and is a variant (parameters.h) in which the
 * rows that vary in `system` still do. Its own forces and tables come after the others. `system` must outlive it; free
 * it with hx_system_free. */
hx_status hx_system_with_bias(const hx_system *system, const hx_motions *motions, hx_system **biased, hx_error *error);

/* `state` is one of the System that `biased` was made from, or of `biased` itself. `curves` has one for each motion;
 * if it is NULL, the new state has the very energies of the old System's. */
hx_status hx_state_with_bias(const hx_state *state, const hx_system *biased, const hx_motions *motions,
                             const hx_curve *curves, hx_state **result, hx_error *error);

#endif
