/* The motions of a molecule that may be slow: each is one coordinate, an angle that is made of a few dihedrals. */
#ifndef HX_MODEL_MOTIONS_MOTION_H
#define HX_MODEL_MOTIONS_MOTION_H

#include "model/state.h"
#include "physics/flip_atoms.h"

typedef enum {
    HX_MOTION_TORSION,   /* about a bond outside small rings */
    HX_MOTION_PUCKER,    /* a dihedral of a ring of 4, 5 or 7 atoms */
    HX_MOTION_CHAIR,     /* from one chair of a ring of 6 to the other */
    HX_MOTION_INVERSION, /* of an amine's nitrogen */
} hx_motion_kind;

enum { HX_MOTION_ATOMS = 6, HX_MOST_MOTIONS = 64, HX_MOST_MOTION_ATOMS = 400, HX_MOST_FLIPS = 8 };

/* With the atoms numbered from 1, a chair's coordinate is scale (phi_1234 + phi_3456 + phi_5612). Any other's is
 *
 *   scale (phi_1234 + HX_TWIST_SHARE sin(phi_5236 - phi_1234 - offset))
 *
 * which is about the mean of two dihedrals on one bond. A single one would not do for an amide: a force on it bends the
 * nitrogen out of plane sooner than it turns the bond. The first four atoms name the motion for users. */
typedef struct {
    hx_motion_kind kind;
    int32_t atoms[HX_MOTION_ATOMS];
    double scale; /* 2 where half a turn changes nothing; for the other kinds, it spreads their range over the circle */
    double offset;
} hx_motion;

#define HX_TWIST_SHARE 0.55

const char *hx_motion_kind_name(hx_motion_kind kind);

/* In [-pi, pi]. `box` is NULL if the System is not periodic. */
double hx_motion_value(const hx_motion *motion, const double *positions, const hx_box *box);

typedef struct {
    int torsion; /* the motion that it turns by half a circle */
    hx_flip flip;
} hx_ring_flip;

typedef struct {
    int count;
    hx_motion items[HX_MOST_MOTIONS];
    int32_t atom_count;                  /* of the molecules that have them, virtual sites included */
    int32_t atoms[HX_MOST_MOTION_ATOMS]; /* ascending */
    int left_out;                        /* molecules on which the ladder acts, and that are past those limits */
    int flip_count;
    hx_ring_flip flips[HX_MOST_FLIPS];
} hx_motions;

typedef struct {
    hx_state *const *states; /* the sampled ones */
    int32_t state_count;
    const double *positions; /* with molecules whole */
    int given_count;         /* of torsions that the user names, which are taken as they are */
    const int32_t (*given)[4];
} hx_motion_search;

/* Lists the motions of the molecules on which the ladder acts (perturbed.h). None changes what the molecule is: double
 * bonds and stereocentres have no motion. Nor have groups such as methyl, whose turning changes nothing. */
hx_status hx_find_motions(const hx_motion_search *search, hx_motions *motions, hx_error *error);

#endif
