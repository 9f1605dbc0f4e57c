/* The atoms that a flip (flip.h) turns. The host's model uses this without the kernels' arithmetic. */
#ifndef HX_PHYSICS_FLIP_ATOMS_H
#define HX_PHYSICS_FLIP_ATOMS_H

enum { HX_FLIP_ATOMS = 32 };

typedef struct {
    int pivot, far[2]; /* all three are among the atoms; a ring of six names its para atom twice */
    int atom_count;
    int atoms[HX_FLIP_ATOMS]; /* each has a mass */
} hx_flip;

#endif
