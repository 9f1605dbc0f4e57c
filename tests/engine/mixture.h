/* Small made-up Systems, which between them use everything that an engine runs. */
#ifndef HX_TESTS_ENGINE_MIXTURE_H
#define HX_TESTS_ENGINE_MIXTURE_H

#include "suite.h"

/* OpenMM's numbers. */
enum { NO_CUTOFF = 0, CUTOFF_NONPERIODIC = 1, CUTOFF_PERIODIC = 2, PME = 4, LJPME = 5 };

enum {
    SOLUTES = 1 << 0,        /* an ethanol first and a methane last: SHAKE clusters of every size */
    ALCHEMY = 1 << 1,        /* offsets, soft-core interaction groups and custom terms, on the solutes */
    SWITCHED = 1 << 2,       /* Lennard-Jones, and custom pairs */
    PERIODIC_TERMS = 1 << 3, /* and exceptions; the ethanol lies across the box */
    CUSTOM_PAIRS = 1 << 4,   /* over all atoms */
    RESTRAINTS = 1 << 5,     /* external, compound and Ryckaert-Bellemans terms, and an ion without mass */
    TABLES = 1 << 6,         /* in a pair force and a compound bond; a CMAP */
    CENTROIDS = 1 << 7,
    GBSA = 1 << 8,
    SITES = 1 << 9,        /* the waters' charge is on sites of each kind in turn */
    NETWORKS = 1 << 10,    /* a ring with every bond constrained, and lopsided waters */
    IDEAL = 1 << 11,       /* no interactions */
    PLASMA = 1 << 12,      /* a wide box of point charges, whose force is large right up to the cutoff */
    MANY_GROUPS = 1 << 13, /* an interaction group for each atom */
    STEEP_EWALD = 1 << 14, /* too steep for a polynomial to stand in for erfc */
    FIXED_PAIRS = 1 << 15, /* custom pairs that read no global: over all atoms, and in interaction groups */
    TYPED = 1 << 16,       /* Lennard-Jones is a custom force, with a table by type, as in CHARMM */
    STRUCTURE = 1 << 17,   /* an orientation restraint, an RMSD and a radius of gyration */
    VARIABLES = 1 << 18,   /* CustomCVForces with each kind of variable; it needs SOLUTES */
    CUSTOM_GB = 1 << 19,   /* a model like GBn, with salt, that follows the globals */
    MARKER = 1 << 20,      /* the ions meet nothing */
    SHORT_REACH = 1 << 21, /* a cutoff that leaves nearly all electrostatics to the mesh */
    HERMITS = 1 << 22,     /* the first atoms exclude most others: more clusters than a warp has lanes */
    ODD_GB = 1 << 28,      /* a CustomGBForce with exclusions, positions, two values for pairs, and no box */
    /* An ATMForce holds all but the bonded forces. It moves the methane into the water, under a soft core. */
    TRANSFER = 1 << 23,
    /* The same, but it swaps the methane with an ion, by a formula that is not one in
     * u1 - u0. With TRANSFER too, the NonbondedForce stays outside. */
    SWAP = 1 << 24,
};

typedef struct {
    const char *name;
    int waters, ions;
    int method;
    unsigned features;
    const char *movers; /* barostats and the like, as XML */
    int grid[3];
} recipe;

/* Or NULL. */
const recipe *find_recipe(const char *name);

enum { MOST_ATOMS = 720, FAR = 9 };

typedef enum { ETHANOL, RING, WATER, ION, METHANE } molecule_kind;

typedef struct {
    molecule_kind kind;
    double mass;
    hx_charge_lj nonbonded;
    const char *site; /* as XML, or NULL */
} mixture_atom;

typedef struct {
    const recipe *recipe;
    hx_box box;
    double cutoff;
    int atom_count;
    mixture_atom atoms[MOST_ATOMS];
    real3 positions[MOST_ATOMS];
    uint8_t bonds_apart[MOST_ATOMS][MOST_ATOMS]; /* or FAR */
    bool constrained[MOST_ATOMS][MOST_ATOMS];
} mixture;

/* In scratch. Molecules are on a lattice, where some overlap. */
mixture *build_mixture(const recipe *from);

/* The caller frees it. */
char *mixture_xml(const mixture *m, size_t *size);

#endif
