/* The fixed-point scales of PME's grids and the mesh kernels' argument, for the host and for kernels. */
#ifndef HX_PME_MESH_RECORDS_H
#define HX_PME_MESH_RECORDS_H

enum {
    HX_MESH_CHARGE_BITS_MIXED = 24,  /* int32: a point holds up to 128 e */
    HX_MESH_CHARGE_BITS_DOUBLE = 48, /* int64: up to 32,768 e */
    HX_MESH_ENERGY_BITS = 30,        /* int64: up to 8.6e9 kJ/mol */
    HX_MESH_MAX_GROUP = 9,
    HX_MESH_BOX_REALS = 7, /* the box, and the Coulomb cutoff of a prolate split */
};

/* LJPME's second grid holds dispersion strengths, in units of this over alpha^3: an atom's is then seldom over 1. Its
 * kernels give each atom so many lanes. */
enum { HX_MESH_DISPERSION_UNIT = 4, HX_DISPERSION_LANES = 8 };

/* Kernels that treat each point alike give a block this many threads, and a thread this many points. */
enum { HX_MESH_POINT_THREADS = 128, HX_MESH_THREAD_POINTS = 8 };

/* A thread's registers hold no butterfly longer than this. In a longer transform (mesh_long_columns.cuh), a thread
 * makes so many outputs, and as many mirrors of them. */
enum { HX_MESH_MAX_RADIX = 32, HX_MESH_LONG_COUPLES = 4 };

/* A kernel that took an integer for an address would use the slower generic loads and stores. */
#ifdef __CUDACC__
typedef char *hx_mesh_address;
#else
typedef unsigned long long hx_mesh_address;
#endif

/* The fields mean what they do in mesh.h. */
typedef struct {
    hx_mesh_address charges, potentials, scratch, boxes, energies;
    unsigned long scratch_stride, box_stride, energy_stride;
    double decay; /* the influence function falls as 2^(decay m^2) */
    int group_size;
} hx_mesh_arguments;

#endif
