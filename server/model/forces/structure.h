/* OrientationRestraintForce, RMSDForce and RGForce: measures of a group of atoms as a whole, taken from positions that
 * are never wrapped. */
#ifndef HX_MODEL_FORCES_STRUCTURE_H
#define HX_MODEL_FORCES_STRUCTURE_H

#include "physics/structure.h"

typedef struct hx_structure_force {
    hx_structure_measure measure;
    int32_t count;     /* at least 1 */
    int32_t *atoms;    /* ascending, without repeats */
    real3 *references; /* for each of `atoms`, about their centre; all zero for the radius of gyration */
    double radius;     /* of gyration of the references */
    double stiffness;  /* of the orientation, in kJ/mol */
} hx_structure_force;

#endif
