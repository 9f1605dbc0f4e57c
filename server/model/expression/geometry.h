/* The variables and functions through which an expression sees a term's atoms. */
#ifndef HX_MODEL_EXPRESSION_GEOMETRY_H
#define HX_MODEL_EXPRESSION_GEOMETRY_H

#include "model/expression/parser.h"

typedef struct {
    hx_scope *scope;
    int arity;
    bool periodic;
    char prefix;      /* distance(p1, p2) has 'p' */
    hx_keys measures; /* each hx_measure that was named; its number is its leaf's index */
} hx_geometry;

/* Defines a variable as one measure. */
void hx_geometry_define(hx_geometry *geometry, const char *name, hx_measure measure);

/* x, y, z and periodicdistance, as CustomExternalForce has them. */
void hx_geometry_add_external(hx_geometry *geometry);

/* x1 and so on, distance, angle, dihedral and their point forms, as compound and centroid bonds have them. */
void hx_geometry_add_compound(hx_geometry *geometry);

/* Sets the measures that `energy` reads, and its formula. A force that reads the box becomes periodic. */
void hx_geometry_compile(hx_geometry *geometry, hx_node_id energy, const hx_system *system, hx_term_force *terms);

#endif
