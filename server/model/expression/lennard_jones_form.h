/* Recognises a pair formula that is Lennard-Jones in disguise, as CHARMM's, OPLS's and every NBFIX table are. */
#ifndef HX_MODEL_EXPRESSION_LENNARD_JONES_FORM_H
#define HX_MODEL_EXPRESSION_LENNARD_JONES_FORM_H

#include "model/formula.h"

/* The energy is c12 / r^12 - c6 / r^6. */
typedef struct {
    double c12, c6;
} hx_lennard_jones_form;

/* Whether the formula of r has that form for these parameters, at every r and whatever the globals. This is decided by
 * algebra, and a formula that is too long or too subtle for it gives false. */
bool hx_formula_is_lennard_jones(const hx_formula *formula, const double *parameters, hx_lennard_jones_form *form);

#endif
