#include "mixture.h"

#include <string.h>

#define REMOVER(frequency) "<Force type='CMMotionRemover' version='1' frequency='" #frequency "'/>"
#define BAROSTAT(kind, frequency, rest)                                                                                \
    "<Force type='MonteCarlo" kind "Barostat' version='1' temperature='300' frequency='" #frequency "' " rest "/>"
#define ISOTROPIC(frequency) BAROSTAT("", frequency, "pressure='100'")
#define ANISOTROPIC(frequency, x, y, z)                                                                                \
    BAROSTAT("Anisotropic", frequency,                                                                                 \
             "pressurex='100' pressurey='200' pressurez='400' scalex='" #x "' scaley='" #y "' scalez='" #z "'")
#define MEMBRANE(frequency, xy, z)                                                                                     \
    BAROSTAT("Membrane", frequency, "pressure='100' surfaceTension='50' xymode='" #xy "' zmode='" #z "'")

/* Four oxygens near an ion, and near a fixed point: test_water.c integrates both wells. */
#define OXYGEN "<Particle param1='1'/><Particle param1='0'/><Particle param1='0'/>"
#define WELLS                                                                                                          \
    "<Force type='CustomNonbondedForce' version='3' energy='-6*step(-a1*a2-.5)*(1-(r/.4)^2)' method='2' cutoff='.4' "  \
    "useSwitchingFunction='0' switchingDistance='-1' useLongRangeCorrection='0'><GlobalParameters/>"                   \
    "<PerParticleParameters><Parameter name='a'/></PerParticleParameters>"                                             \
    "<Particles>" OXYGEN OXYGEN OXYGEN OXYGEN "<Particle param1='-1'/></Particles>"                                    \
    "<Exclusions/><Functions/><InteractionGroups/></Force>"                                                            \
    "<Force type='CustomExternalForce' version='1' energy='-3*max(1-(periodicdistance(x,y,z,0,0,0)/.4)^2,0)'>"         \
    "<GlobalParameters/><PerParticleParameters/><Particles>"                                                           \
    "<Particle index='0'/><Particle index='3'/><Particle index='6'/><Particle index='9'/></Particles></Force>"

static const recipe recipes[] = {
    {"solution", 48, 2, PME, SOLUTES | ALCHEMY, ISOTROPIC(25) REMOVER(1), {20, 21, 18}},
    {"brine", 40, 6, CUTOFF_PERIODIC, SOLUTES | ALCHEMY | SWITCHED | PERIODIC_TERMS, ISOTROPIC(7) REMOVER(10), {0}},
    {"droplet", 8, 2, NO_CUTOFF, SOLUTES | ALCHEMY, REMOVER(10), {0}},
    {"cloud", 56, 4, CUTOFF_NONPERIODIC, SOLUTES | ALCHEMY | SWITCHED, "", {0}},

    {"gas-1", 0, 1, PME, 0, "", {16, 16, 16}},
    {"gas-31", 0, 31, CUTOFF_PERIODIC, 0, "", {0}},
    {"gas-32", 0, 32, PME, SWITCHED | STEEP_EWALD, "", {21, 25, 27}},
    {"gas-33", 0, 33, PME, 0, "", {17, 19, 22}},
    {"gas-65", 0, 65, CUTOFF_PERIODIC, SWITCHED, "", {0}},
    {"plasma", 0, 300, CUTOFF_PERIODIC, PLASMA, ISOTROPIC(10), {0}},
    {"hermits", 0, 720, CUTOFF_PERIODIC, HERMITS, "", {0}},
    {"vapour-1", 0, 1, NO_CUTOFF, 0, "", {0}},
    {"vapour-32", 0, 32, NO_CUTOFF, 0, "", {0}},
    {"vapour-33", 0, 33, CUTOFF_NONPERIODIC, 0, "", {0}},

    {"all-pairs", 30, 6, PME, SOLUTES | CUSTOM_PAIRS | SWITCHED | PERIODIC_TERMS, "", {20, 20, 20}},
    {"coupled", 36, 4, PME, SOLUTES | FIXED_PAIRS, ISOTROPIC(25), {18, 18, 18}},
    {"coupled-vacuum", 16, 2, NO_CUTOFF, SOLUTES | FIXED_PAIRS, "", {0}},
    {"many-groups", 0, 70, CUTOFF_PERIODIC, MANY_GROUPS, "", {0}},
    {"restrained", 6, 3, NO_CUTOFF, SOLUTES | RESTRAINTS, "", {0}},
    {"tables", 20, 4, CUTOFF_PERIODIC, SOLUTES | TABLES, "", {0}},
    {"centroids", 10, 2, CUTOFF_PERIODIC, SOLUTES | CENTROIDS | RESTRAINTS | PERIODIC_TERMS, "", {0}},
    {"structure", 6, 2, NO_CUTOFF, SOLUTES | STRUCTURE | SITES, "", {0}},
    {"structure-box", 84, 4, CUTOFF_PERIODIC, SOLUTES | STRUCTURE, ISOTROPIC(5), {0}},
    {"variables", 6, 2, NO_CUTOFF, SOLUTES | VARIABLES, "", {0}},
    {"variables-box",
     28,
     4,
     PME,
     SOLUTES | VARIABLES | STRUCTURE | CENTROIDS | PERIODIC_TERMS | SWITCHED,
     ISOTROPIC(5),
     {18, 18, 18}},
    {"gbsa", 4, 2, NO_CUTOFF, SOLUTES | GBSA, "", {0}},
    {"gbsa-periodic", 10, 2, CUTOFF_PERIODIC, SOLUTES | GBSA, "", {0}},
    {"gbsa-droplet", 84, 0, NO_CUTOFF, SOLUTES | GBSA, "", {0}},
    {"gbsa-cloud", 110, 0, CUTOFF_NONPERIODIC, SOLUTES | GBSA, "", {0}},
    {"gbsa-hermits", 0, 600, CUTOFF_PERIODIC, HERMITS | GBSA, "", {0}},
    {"gb", 4, 2, NO_CUTOFF, SOLUTES | ALCHEMY | CUSTOM_GB | ODD_GB, "", {0}},
    {"gb-cloud", 84, 4, CUTOFF_NONPERIODIC, SOLUTES | ALCHEMY | CUSTOM_GB, "", {0}},
    {"gb-brine", 20, 4, CUTOFF_PERIODIC, SOLUTES | SWITCHED | CUSTOM_GB | ODD_GB | GBSA, ISOTROPIC(7), {0}},
    {"typed", 30, 6, PME, SOLUTES | TYPED | SWITCHED, ISOTROPIC(5), {20, 20, 20}},
    {"typed-cloud", 84, 6, CUTOFF_NONPERIODIC, SOLUTES | TYPED, "", {0}},
    {"sites", 32, 2, PME, SITES, ISOTROPIC(5), {20, 21, 18}},
    {"sites-vacuum", 8, 2, NO_CUTOFF, SITES, "", {0}},
    {"networks", 6, 2, NO_CUTOFF, SOLUTES | NETWORKS, "", {0}},
    {"anisotropic", 20, 2, CUTOFF_PERIODIC, 0, ANISOTROPIC(2, 1, 1, 1), {0}},
    {"membrane", 20, 2, CUTOFF_PERIODIC, 0, MEMBRANE(2, 0, 0), {0}},
    {"membrane-volume", 20, 2, CUTOFF_PERIODIC, 0, MEMBRANE(2, 1, 2), {0}},

    {"dispersion", 40, 4, LJPME, SOLUTES | ALCHEMY, ISOTROPIC(10), {18, 18, 18}},
    {"dispersion-transfer", 30, 2, LJPME, SOLUTES | TRANSFER, "", {18, 18, 18}},

    {"transfer", 48, 2, PME, SOLUTES | TRANSFER, ISOTROPIC(10) REMOVER(1), {20, 21, 18}},
    {"transfer-typed", 30, 6, PME, SOLUTES | TRANSFER | TYPED | SWITCHED, "", {20, 20, 20}},
    {"transfer-vacuum", 8, 2, NO_CUTOFF, SOLUTES | TRANSFER | GBSA | SITES | RESTRAINTS, "", {0}},
    {"transfer-born", 8, 2, NO_CUTOFF, SOLUTES | TRANSFER | CUSTOM_GB, "", {0}},
    {"swap", 30, 4, PME, SOLUTES | SWAP | ALCHEMY | CENTROIDS | PERIODIC_TERMS, ISOTROPIC(7), {18, 18, 18}},
    {"swap-custom", 20, 2, PME, SOLUTES | SWAP | TRANSFER | FIXED_PAIRS, "", {18, 18, 18}},

    {"ideal", 10, 30, CUTOFF_PERIODIC, IDEAL, ISOTROPIC(1), {0}},
    {"ideal-y", 10, 30, CUTOFF_PERIODIC, IDEAL, ANISOTROPIC(1, 0, 1, 0), {0}},
    {"ideal-membrane", 10, 30, CUTOFF_PERIODIC, IDEAL, MEMBRANE(1, 0, 1), {0}},
    {"ideal-still", 10, 30, CUTOFF_PERIODIC, IDEAL, "", {0}},

    {"wells", 4, 1, CUTOFF_PERIODIC, IDEAL, WELLS, {0}},
    {"steam", 10, 1, CUTOFF_PERIODIC, MARKER, "", {0}},
    {"steam-pme", 10, 1, PME, MARKER, "", {12, 12, 12}},
    {"hydrate", 1, 1, PME, SHORT_REACH, "", {12, 12, 12}},
};

const recipe *find_recipe(const char *name) {
    for (size_t i = 0; i < sizeof recipes / sizeof *recipes; i++)
        if (strcmp(recipes[i].name, name) == 0)
            return &recipes[i];
    return NULL;
}

/* ---- Molecules, on the diamond lattice ---- */

typedef struct {
    int parent;    /* an earlier atom of the molecule */
    int direction; /* from it: a corner of the tetrahedron, or with 4 added, its opposite */
    char element;
    double charge;
} template_atom;

static const template_atom ethanol[] = {
    {0, 0, 'C', -0.18}, {0, 0, 'C', 0.14}, {1, 7, 'O', -0.68}, {2, 0, 'H', 0.42}, {0, 1, 'H', 0.06},
    {0, 2, 'H', 0.06},  {0, 3, 'H', 0.06}, {1, 5, 'H', 0.06},  {1, 6, 'H', 0.06}, {0},
};
static const template_atom methane[] = {
    {0, 0, 'C', -0.24}, {0, 0, 'H', 0.06}, {0, 1, 'H', 0.06}, {0, 2, 'H', 0.06}, {0, 3, 'H', 0.06}, {0},
};
static const template_atom ring[] = {
    {0, 0, 'C', -0.1}, {0, 0, 'C', -0.1}, {1, 5, 'C', 0},
    {2, 2, 'C', 0},    {3, 4, 'C', 0},    {4, 1, 'C', 0},
    {0, 3, 'H', 0.1},  {1, 7, 'H', 0.1},  {0},
};

static void join(mixture *m, int i, int j, bool constrained) {
    m->bonds_apart[i][j] = m->bonds_apart[j][i] = 1;
    m->constrained[i][j] = m->constrained[j][i] = constrained;
}

static int add_atom(mixture *m, mixture_atom atom, real3 position) {
    assert_true(m->atom_count < MOST_ATOMS);
    if (m->recipe->features & IDEAL || (m->recipe->features & MARKER && atom.kind == ION))
        atom.nonbonded.charge = atom.nonbonded.epsilon = 0;
    if (m->recipe->features & PLASMA)
        atom.nonbonded = (hx_charge_lj){0.3, 0.002, m->atom_count % 3 ? 0 : 0.5};
    m->atoms[m->atom_count] = atom;
    m->positions[m->atom_count] = position;
    return m->atom_count++;
}

static void add_solute(mixture *m, molecule_kind kind, const template_atom *atoms, real3 origin) {
    const real3 corners[4] = {{1, 1, 1}, {1, -1, -1}, {-1, 1, -1}, {-1, -1, 1}};
    const int first = m->atom_count;
    for (const template_atom *atom = atoms; atom->element; atom++) {
        const bool hydrogen = atom->element == 'H';
        const double step = (hydrogen ? 0.109 : 0.15) / sqrt(3) * (atom->direction < 4 ? 1 : -1);
        const mixture_atom made = {
            kind, hydrogen ? 3 : 10, {atom->charge, hydrogen ? 0.2 : 0.33, hydrogen ? 0.1 : 0.4}, NULL};
        const int parent = first + atom->parent;
        if (atom == atoms)
            add_atom(m, made, origin);
        else
            join(m, parent, add_atom(m, made, hx_add_scaled(m->positions[parent], corners[atom->direction % 4], step)),
                 hydrogen || kind == RING);
    }
    if (kind == RING)
        join(m, first, first + 5, true);
}

static const char *site_xml(int kind, int oxygen) {
    const char *const forms[] = {
        "TwoParticleAverageSite w1='.9' w2='.1'",
        "ThreeParticleAverageSite w1='.8' w2='.09' w3='.11'",
        "OutOfPlaneSite w12='.1' w13='.12' wc='1.5'",
        ("LocalCoordinatesSite pos1='.01' pos2='.007' pos3='-.009' wo1='.9' wo2='.06' wo3='.04' "
         "wx1='-1' wx2='.7' wx3='.3' wy1='-1' wy2='0' wy3='1'"),
    };
    return phrase("<%s p1='%d' p2='%d' %s/>", forms[kind], oxygen, oxygen + 1,
                  kind ? phrase("p3='%d'", oxygen + 2) : "");
}

static real3 unit(real3 vector) {
    return hx_scale(vector, hx_rsqrt(hx_norm2(vector)));
}

static void add_water(mixture *m, int number, real3 origin) {
    const unsigned features = m->recipe->features;
    const real3 up = unit(random_vector(1, number)), side = unit(hx_cross(up, random_vector(2, number)));
    const real3 middle = hx_add_scaled(origin, up, 0.0586);
    const int oxygen =
        add_atom(m, (mixture_atom){WATER, 16, {features & SITES ? 0 : -0.834, 0.315, 0.636}, NULL}, origin);
    const mixture_atom hydrogen = {WATER, 1, {0.417, 1, 0}, NULL};
    join(m, oxygen, add_atom(m, hydrogen, hx_add_scaled(middle, side, 0.0757)), true);
    join(m, oxygen, add_atom(m, hydrogen, hx_add_scaled(middle, side, features & NETWORKS ? -0.07 : -0.0757)), true);
    join(m, oxygen + 1, oxygen + 2, true);
    if (features & SITES)
        join(m, oxygen, add_atom(m, (mixture_atom){WATER, 0, {-0.834, 1, 0}, site_xml(number % 4, oxygen)}, origin),
             false);
}

static void add_ion(mixture *m, int number, real3 origin) {
    const bool fixed = m->recipe->features & RESTRAINTS && number == 1;
    const hx_charge_lj nonbonded = {number % 2 ? -0.3 : 0.4, 0.26 + 0.01 * (number % 5), 0.5 + 0.1 * (number % 3)};
    add_atom(m, (mixture_atom){ION, fixed ? 0 : 20 + number % 7, nonbonded, NULL}, origin);
}

static void count_bonds_apart(mixture *m) {
    enum { LARGEST_MOLECULE = 9 };
    for (int via = 0; via < m->atom_count; via++) {
        const int first = via > LARGEST_MOLECULE ? via - LARGEST_MOLECULE : 0, end = via + LARGEST_MOLECULE;
        for (int i = first; i < end && i < m->atom_count; i++)
            for (int j = first; j < end && j < m->atom_count; j++)
                if (i != j && m->bonds_apart[i][via] + m->bonds_apart[via][j] < m->bonds_apart[i][j])
                    m->bonds_apart[i][j] = m->bonds_apart[i][via] + m->bonds_apart[via][j];
    }
}

/* The next place on a lattice, `side` wide, taken with a stride that scatters each kind of molecule. */
static real3 next_place(const mixture *m, int side, int *taken) {
    const int place = (*taken)++ * 7 % (side * side * side), row = place / side, layer = row / side;
    const real3 steps = hx_add_scaled(hx_real3(place % side, row % side, layer), random_vector(3, place), 0.03);
    const hx_pbc pbc = pbc_of(&m->box);
    return m->recipe->method >= CUTOFF_PERIODIC ? hx_pbc_cartesian(&pbc, hx_scale(steps, 1.0 / side))
                                                : hx_scale(steps, 0.38);
}

mixture *build_mixture(const recipe *from) {
    mixture *m = scratch(1, sizeof *m);
    m->recipe = from;
    m->box = (hx_box){{{1.6, 0, 0}, {-0.5, 1.55, 0}, {0.7, 0.6, 1.5}}};
    if (from->features & PLASMA)
        m->box = (hx_box){{{4.2, 0, 0}, {2, 2.6, 0}, {-1.9, 1.2, 1.5}}};
    m->cutoff = from->features & IDEAL ? 0.05 : from->features & SHORT_REACH ? 0.3 : 0.6;
    memset(m->bonds_apart, FAR, sizeof m->bonds_apart);
    const int side = (int)ceil(cbrt(from->waters + from->ions + 3));
    int taken = 0;
    if (from->features & SOLUTES)
        add_solute(m, ETHANOL, ethanol, next_place(m, side, &taken));
    if (from->features & NETWORKS)
        add_solute(m, RING, ring, next_place(m, side, &taken));
    for (int i = 0; i < from->waters; i++)
        add_water(m, i, next_place(m, side, &taken));
    for (int i = 0; i < from->ions; i++)
        add_ion(m, i, next_place(m, side, &taken));
    if (from->features & SOLUTES)
        add_solute(m, METHANE, methane, next_place(m, side, &taken));
    count_bonds_apart(m);
    return m;
}
