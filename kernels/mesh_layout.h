/* The fixed-point scales of PME's grids, for the host and for kernels. */
#ifndef HX_MESH_LAYOUT_H
#define HX_MESH_LAYOUT_H

enum {
    HX_MESH_CHARGE_BITS_MIXED = 24,  /* int32: a point holds up to 128 e */
    HX_MESH_CHARGE_BITS_DOUBLE = 48, /* int64: up to 32,768 e */
    HX_MESH_ENERGY_BITS = 30,        /* int64: up to 8.6e9 kJ/mol */
    HX_MESH_MAX_GROUP = 9,
};

#endif
