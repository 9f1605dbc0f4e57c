/* Writes a mixture as OpenMM would. Bonds and angles are at rest as they were built. The ethanol is atoms 0 to 8,
 * with 3-2-1-0-4 along its backbone. */
#include "mixture.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_ATOMS(i) for (int i = 0; i < m->atom_count; i++)
#define FOR_PAIRS(i, j) FOR_ATOMS(i) for (int j = i + 1; j < m->atom_count; j++)
#define FOR_BONDED(j, i) FOR_ATOMS(j) if (m->bonds_apart[i][j] == 1 && m->atoms[j].kind != WATER)
/* NOLINTEND(bugprone-macro-parentheses) */

#define GLOBALS                                                                                                        \
    "<GlobalParameters><Parameter name='charging' default='1'/><Parameter name='coupling' default='1'/>"               \
    "<Parameter name='morph' default='0'/></GlobalParameters>"

static bool has(const mixture *m, unsigned feature) {
    return m->recipe->features & feature;
}

static double distance(const mixture *m, int i, int j) {
    return sqrt(hx_norm2(hx_sub(m->positions[i], m->positions[j])));
}

/* The ethanol's hydroxyl hydrogen and the methane do not see each other, however far apart they are. */
static bool is_exception(const mixture *m, int i, int j) {
    return m->bonds_apart[i][j] <= 3 || (has(m, ALCHEMY) && i == 3 && m->atoms[j].kind == METHANE) ||
           (has(m, HERMITS) && i < 3 && (i + j) % 4 != 0);
}

static void open_terms(FILE *out, const mixture *m, const char *type, int version, const char *attributes) {
    fprintf(out, "<Force type='%sForce' version='%d' usesPeriodic='%d' %s>", type, version, has(m, PERIODIC_TERMS),
            attributes);
}

static void write_bonded(FILE *out, const mixture *m) {
    open_terms(out, m, "HarmonicBond", 2, "");
    fputs("<Bonds>", out);
    FOR_ATOMS(i) {
        FOR_BONDED(j, i) {
            if (i < j && !m->constrained[i][j])
                fprintf(out, "<Bond p1='%d' p2='%d' d='%.6f' k='200000'/>", i, j, distance(m, i, j));
        }
    }
    fputs("</Bonds></Force>", out);
    open_terms(out, m, "HarmonicAngle", 2, "");
    fputs("<Angles>", out);
    FOR_ATOMS(j) {
        FOR_BONDED(i, j) {
            FOR_BONDED(k, j) {
                if (i < k)
                    fprintf(out, "<Angle p1='%d' p2='%d' p3='%d' a='1.9106' k='350'/>", i, j, k);
            }
        }
    }
    fputs("</Angles></Force>", out);
    open_terms(out, m, "PeriodicTorsion", 2, "");
    fputs("<Torsions>", out);
    FOR_ATOMS(j) {
        FOR_BONDED(k, j) {
            FOR_BONDED(i, j) {
                FOR_BONDED(l, k) {
                    if (j < k && i != k && l != j)
                        fprintf(out, "<Torsion p1='%d' p2='%d' p3='%d' p4='%d' periodicity='%d' phase='.3' k='.7'/>", i,
                                j, k, l, 1 + (i + l) % 3);
                }
            }
        }
    }
    fputs("</Torsions></Force>", out);
}

static const char *cutoff_attributes(const mixture *m, int method) {
    return phrase("method='%d' cutoff='%g' useSwitchingFunction='%d' switchingDistance='%g'", method, m->cutoff,
                  has(m, SWITCHED), 0.8 * m->cutoff);
}

static int custom_method(const mixture *m) {
    return m->recipe->method >= PME ? CUTOFF_PERIODIC : m->recipe->method;
}

/* The ethanol's charges come from offsets. The methane's size and charges change, and so does each ion's charge, by
 * two offsets; so the net charge does too. */
static void write_offsets(FILE *out, const mixture *m) {
    fputs(GLOBALS "<ParticleOffsets>", out);
    FOR_ATOMS(i) {
        const molecule_kind kind = m->atoms[i].kind;
        if (kind == ETHANOL || kind == ION)
            fprintf(out, "<Offset parameter='charging' particle='%d' q='%g' sig='0' eps='0'/>", i,
                    kind == ION ? 0.1 : m->atoms[i].nonbonded.charge);
        if (kind == METHANE || kind == ION)
            fprintf(out, "<Offset parameter='morph' particle='%d' q='.02' sig='-.01' eps='.1'/>", i);
    }
    fputs("</ParticleOffsets><ExceptionOffsets>", out);
    int exception = 0;
    FOR_PAIRS(i, j) {
        if (m->bonds_apart[i][j] == 3 && i % 2)
            fprintf(out, "<Offset parameter='morph' exception='%d' q='.01' sig='.01' eps='.05'/>", exception);
        exception += is_exception(m, i, j);
    }
    fputs("</ExceptionOffsets>", out);
}

static void write_nonbonded(FILE *out, const mixture *m) {
    const int *grid = m->recipe->grid;
    fprintf(out,
            "<Force type='NonbondedForce' version='4' %s alpha='%g' nx='%d' ny='%d' nz='%d' ewaldTolerance='.0005' "
            "ljAlpha='4.1' ljnx='9' ljny='12' ljnz='10' rfDielectric='%d' dispersionCorrection='1' "
            "exceptionsUsePeriodic='%d'>",
            cutoff_attributes(m, m->recipe->method), has(m, STEEP_EWALD) ? 7 : 4.4, grid[0], grid[1], grid[2],
            has(m, PLASMA) ? 1 : 70, has(m, PERIODIC_TERMS));
    if (has(m, ALCHEMY))
        write_offsets(out, m);
    fputs("<Particles>", out);
    FOR_ATOMS(i) {
        const hx_charge_lj p = m->atoms[i].nonbonded;
        const bool here = !has(m, ALCHEMY) || m->atoms[i].kind != ETHANOL;
        fprintf(out, "<Particle q='%g' sig='%g' eps='%g'/>", here * p.charge, p.sigma,
                here * !has(m, TYPED) * p.epsilon);
    }
    fputs("</Particles><Exceptions>", out);
    FOR_PAIRS(i, j) {
        if (is_exception(m, i, j)) {
            const double share = m->bonds_apart[i][j] == 3 ? 0.5 : 0;
            fprintf(out, "<Exception p1='%d' p2='%d' q='%g' sig='.22' eps='%g'/>", i, j,
                    share * m->atoms[i].nonbonded.charge * m->atoms[j].nonbonded.charge, share * 0.2);
        }
    }
    fputs("</Exceptions></Force>", out);
}

static void open_pairs(FILE *out, const mixture *m, const char *energy, bool corrected) {
    fprintf(out,
            "<Force type='CustomNonbondedForce' version='3' energy='%s' %s useLongRangeCorrection='%d'>" GLOBALS
            "<PerParticleParameters><Parameter name='s'/><Parameter name='e'/><Parameter name='type'/>"
            "</PerParticleParameters><Particles>",
            energy, cutoff_attributes(m, custom_method(m)), corrected);
    FOR_ATOMS(i) {
        fprintf(out, "<Particle param1='%g' param2='%g' param3='%d'/>", m->atoms[i].nonbonded.sigma,
                m->atoms[i].nonbonded.epsilon, i % 2);
    }
    fputs("</Particles><Exclusions>", out);
    FOR_PAIRS(i, j) {
        if (is_exception(m, i, j))
            fprintf(out, "<Exclusion p1='%d' p2='%d'/>", i, j);
    }
    fputs("</Exclusions>", out);
}

/* A set is a bit for each kind of molecule. */
static void write_groups(FILE *out, const mixture *m, const unsigned (*groups)[2], int count) {
    fputs("<InteractionGroups>", out);
    for (int g = 0; g < count; g++) {
        fputs("<InteractionGroup>", out);
        for (int side = 0; side < 2; side++) {
            fprintf(out, "<Set%d>", side + 1);
            FOR_ATOMS(i) {
                if (groups[g][side] >> m->atoms[i].kind & 1)
                    fprintf(out, "<Particle index='%d'/>", i);
            }
            fprintf(out, "</Set%d>", side + 1);
        }
        fputs("</InteractionGroup>", out);
    }
    fputs("</InteractionGroups></Force>", out);
}

static void write_many_groups(FILE *out, const mixture *m) {
    open_pairs(out, m, "(1+morph)*e1*e2*exp(-r)", false);
    fputs("<InteractionGroups>", out);
    FOR_ATOMS(i) {
        fprintf(out, "<InteractionGroup><Set1><Particle index='%d'/></Set1><Set2>", i);
        for (int j = i % 3; j < m->atom_count; j += 2)
            fprintf(out, "<Particle index='%d'/>", j);
        fputs("</Set2></InteractionGroup>", out);
    }
    fputs("</InteractionGroups></Force>", out);
}

static void write_alchemy(FILE *out, const mixture *m) {
    enum { E = 1 << ETHANOL, W = 1 << WATER, I = 1 << ION, M = 1 << METHANE };
    /* An empty set, equal sets, sets that overlap, and pairs that are in two groups. */
    const unsigned groups[][2] = {{W | I | M, E}, {0, W}, {E, E}, {E | M, M | I}};
    open_pairs(out, m, "4*coupling*sqrt(e1*e2)*x*(x-1); x=1/(.5*(1-coupling)+(2*r/(s1+s2))^6)", true);
    write_groups(out, m, groups, 4);
    open_pairs(out, m, "1/r", false);
    write_groups(out, m, groups + 1, 1);

    open_terms(out, m, "CustomBond", 3, "energy='select(step(r), morph*k*(r-.26)^2, sqrt(-r))'");
    fputs(GLOBALS "<PerBondParameters><Parameter name='k'/></PerBondParameters>"
                  "<Bonds><Bond p1='0' p2='2' param1='900'/><Bond p1='4' p2='3' param1='20'/></Bonds></Force>",
          out);
    open_terms(out, m, "CustomAngle", 3, "energy='select(step(theta-1.9), 20, 5+morph)*(theta-1.9)^2'");
    fputs(GLOBALS "<PerAngleParameters/><Angles><Angle p1='3' p2='2' p3='1'/></Angles></Force>", out);
    open_terms(out, m, "CustomTorsion", 3, "energy='(1+morph)*sin(theta-charging)'");
    fputs(GLOBALS "<PerTorsionParameters/><Torsions><Torsion p1='3' p2='2' p3='1' p4='0'/></Torsions></Force>", out);
    open_terms(out, m, "CustomBond", 3, "energy='r'");
    fputs("<GlobalParameters/><PerBondParameters/><Bonds/></Force>", out);
}

static void write_fixed_pairs(FILE *out, const mixture *m) {
    const unsigned groups[][2] = {{1 << ETHANOL | 1 << METHANE, 1 << WATER | 1 << ION}};
    open_pairs(out, m, "e1*e2*x*(x-1); x=((s1+s2)^2/(4*r^2+.1*(type1-type2)^2))^3", true);
    write_groups(out, m, NULL, 0);
    open_pairs(out, m, "9*e1*e2*exp(-8*r*(s1+s2))*(.6-r)^2", false);
    write_groups(out, m, groups, 1);
}

/* A water's hydrogens meet nothing. */
static void write_typed_pairs(FILE *out, const mixture *m) {
    open_pairs(out, m, "(a/r6)^2-a*well(type1,type2)*sqrt(e)/r6; a=sqrt(e)*((s1+s2)/2)^6; e=4*sqrt(e1*e2); r6=r^6",
               true);
    fputs("<Functions><Function name='well' type='Discrete2DFunction' version='1' xsize='2' ysize='2'><Values>"
          "<Value v='1'/><Value v='1.4'/><Value v='1.4'/><Value v='.7'/></Values></Function></Functions>"
          "<InteractionGroups/></Force>",
          out);
}

#define NO_PARAMETERS "<GlobalParameters/><PerBondParameters/>"

static void write_restraints(FILE *out, const mixture *m) {
    fprintf(out,
            "<Force type='CustomExternalForce' version='1' energy='k*(1+morph)*%s'>" GLOBALS
            "<PerParticleParameters><Parameter name='k'/></PerParticleParameters>"
            "<Particles><Particle index='0' param1='9'/><Particle index='9' param1='4'/></Particles></Force>",
            has(m, PERIODIC_TERMS) ? "periodicdistance(x,y,z,.1,.2,.3)^2" : "(x^2+(y-.1)^2+x*sin(z))");
    open_terms(out, m, "CustomCompoundBond", 3,
               "particles='5' energy='9*distance(p1,p5)^2+2*angle(p2,p3,p4)+cos(dihedral(p1,p2,p3,p4))+sin(y2-y3)'");
    fputs(NO_PARAMETERS "<Bonds><Bond p1='4' p2='0' p3='1' p4='2' p5='9'/></Bonds><Functions/></Force>", out);
    open_terms(out, m, "RBTorsion", 2, "");
    fputs("<Torsions><Torsion p1='3' p2='2' p3='1' p4='0' c0='1' c1='2' c2='-1' c3='.5' c4='.3' c5='-.2'/>"
          "</Torsions></Force>",
          out);
}

static void write_waves(FILE *out, const char *format, int count) {
    for (int i = 0; i < count; i++)
        fprintf(out, format, 2 * sin(i) + 1);
}

static void write_tables(FILE *out, const mixture *m) {
    open_pairs(out, m, "depth(type1,type2)*(.6-r)^2*wave(r)", false);
    fputs("<Functions><Function name='depth' type='Discrete2DFunction' version='1' xsize='2' ysize='2'><Values>"
          "<Value v='1'/><Value v='2'/><Value v='2'/><Value v='5'/></Values></Function>"
          "<Function name='wave' type='Continuous1DFunction' version='2' min='0' max='.7' periodic='0'><Values>",
          out);
    write_waves(out, "<Value v='%g'/>", 8);
    fputs("</Values></Function></Functions><InteractionGroups/></Force>", out);
    open_terms(out, m, "CMAPTorsion", 2, "");
    fputs("<Maps><Map size='6'>", out);
    write_waves(out, "<Energy e='%g'/>", 36);
    fputs("</Map></Maps><Torsions><Torsion map='0' a1='3' a2='2' a3='1' a4='0' b1='2' b2='1' b3='0' b4='4'/>"
          "</Torsions></Force>",
          out);
}

static void write_centroids(FILE *out, const mixture *m) {
    open_terms(out, m, "CustomCentroidBond", 3, "groups='3' energy='(9+morph)*distance(g1,g2)^2+angle(g1,g2,g3)^2'");
    fputs(GLOBALS "<PerBondParameters/><Groups><Group><Particle p='0'/><Particle p='1'/><Particle p='4'/></Group>"
                  "<Group><Particle p='9' weight='1'/><Particle p='10' weight='3'/></Group>"
                  "<Group><Particle p='12'/><Particle p='14'/></Group></Groups>"
                  "<Bonds><Bond g1='0' g2='1' g3='2'/><Bond g1='2' g2='0' g3='1'/></Bonds><Functions/></Force>",
          out);
}

/* Over every so many atoms. The reference is the mixture, shaken, turned by a radian and moved. */
static void write_structure(FILE *out, const mixture *m, const char *type, int stride) {
    fprintf(out, "<Force type='%sForce' version='0' k='300'><ReferencePositions>", type);
    FOR_ATOMS(i) {
        const real3 x = hx_add_scaled(m->positions[i], random_vector(4, i), 0.05);
        fprintf(out, "<Position x='%g' y='%g' z='%g'/>", cos(1) * x.x - sin(1) * x.y, sin(1) * x.x + cos(1) * x.y,
                x.z + 3);
    }
    fputs("</ReferencePositions><Particles>", out);
    for (int i = 0; stride > 1 && i < m->atom_count; i += stride)
        fprintf(out, "<Particle index='%d'/>", i);
    fputs("</Particles></Force>", out);
}

static void open_collective(FILE *out, const char *energy) {
    fprintf(out,
            "<Force type='CustomCVForce' version='0' energy='%s'>" GLOBALS "<Functions>"
            "<Function name='wave' type='Continuous1DFunction' version='2' min='0' max='3' periodic='0'><Values>",
            energy);
    write_waves(out, "<Value v='%g'/>", 8);
    fputs("</Values></Function></Functions><CollectiveVariables>", out);
}

#define VARIABLE(name, ...)                                                                                            \
    (fputs("<CollectiveVariable name='" name "'>", out), __VA_ARGS__, fputs("</CollectiveVariable>", out))

static void write_one_torsion(FILE *out, const mixture *m) {
    open_terms(out, m, "CustomTorsion", 3, "energy='theta'");
    fputs("<PerTorsionParameters/><Torsions><Torsion p1='3' p2='2' p3='1' p4='0'/></Torsions></Force>", out);
}

static void write_contacts(FILE *out, const mixture *m) {
    const unsigned groups[][2] = {{1 << ETHANOL | 1 << METHANE, 1 << WATER | 1 << METHANE}};
    open_pairs(out, m, "coupling*(s1+s2)*(.6-r)^2*exp(-4*r)", false);
    write_groups(out, m, groups, 1);
}

/* The first force's variables read no global, and one is not read. The second's do. */
static void write_variables(FILE *out, const mixture *m) {
    open_collective(out, "200*(rmsd-.2*morph)^2+wave(rg)+5*charging*cos(phi-morph)*rg");
    VARIABLE("rmsd", write_structure(out, m, "RMSD", 2));
    VARIABLE("idle", write_centroids(out, m));
    VARIABLE("phi", write_one_torsion(out, m));
    VARIABLE("rg", write_structure(out, m, "RG", 1));
    fputs("</CollectiveVariables></Force>", out);
    open_collective(out, "sqrt(1+a)*sin(phi)+.1*b+(contacts-morph)^2");
    VARIABLE("a", write_centroids(out, m));
    VARIABLE("phi", write_one_torsion(out, m));
    VARIABLE("contacts", write_contacts(out, m));
    VARIABLE("b", write_centroids(out, m));
    fputs("</CollectiveVariables></Force>", out);
}

/* The ions are large enough to engulf a hydrogen. */
static void write_gbsa(FILE *out, const mixture *m) {
    fprintf(out,
            "<Force type='GBSAOBCForce' version='2' method='%d' cutoff='%g' soluteDielectric='1.5' "
            "solventDielectric='70' surfaceAreaEnergy='2.25936'><Particles>",
            custom_method(m), m->cutoff);
    FOR_ATOMS(i) {
        fprintf(out, "<Particle q='%g' r='%g' scale='%g'/>", m->atoms[i].nonbonded.charge,
                m->atoms[i].kind == ION ? 0.6 : 0.11 + 0.004 * m->atoms[i].mass, 0.7 + 0.05 * (i % 4));
    }
    fputs("</Particles></Force>", out);
}

static void write_custom_gb(FILE *out, const mixture *m, int method, const char *values, const char *terms) {
    fprintf(out,
            "<Force type='CustomGBForce' version='2' method='%d' cutoff='%g'>" GLOBALS
            "<PerParticleParameters><Parameter name='q'/><Parameter name='a'/><Parameter name='s'/>"
            "<Parameter name='type'/></PerParticleParameters>"
            "<ComputedValues>%s</ComputedValues><EnergyTerms>%s</EnergyTerms><Particles>",
            method, m->cutoff, values, terms);
    FOR_ATOMS(i) {
        const double radius = 0.1 + 0.003 * m->atoms[i].mass;
        fprintf(out, "<Particle param1='%g' param2='%g' param3='%g' param4='%d'/>", m->atoms[i].nonbonded.charge,
                radius, radius * (0.7 + 0.05 * (i % 4)), i % 2);
    }
    fputs("</Particles><Exclusions>", out);
    FOR_PAIRS(i, j) {
        if (is_exception(m, i, j) || (i * j) % 31 == 7)
            fprintf(out, "<Exclusion p1='%d' p2='%d'/>", i, j);
    }
    fputs("</Exclusions><Functions><Function name='neck' type='Discrete2DFunction' version='1' xsize='2' ysize='2'>"
          "<Values><Value v='1'/><Value v='2'/><Value v='3'/><Value v='5'/></Values></Function></Functions></Force>",
          out);
}

static void write_born_model(FILE *out, const mixture *m) {
    write_custom_gb(out, m, custom_method(m),
                    "<Value name='I' type='2' expression='(1-.3*morph*type2)*step(r+s2-a1)*"
                    ".5*(1/L-1/U+.25*(r-s2^2/r)*(1/U^2-1/L^2)+.5*log(L/U)/r)+step(gap)*neck(type1,type2)*gap^3;"
                    "U=r+s2; L=max(a1,abs(r-s2)); gap=a1+a2+.1-r'/>"
                    "<Value name='B' type='0' expression='1/(1/a-tanh(p-.8*p^2+4.85*p^3)/(a+.009)); p=I*a'/>",
                    "<Term type='0' expression='-69*(1-exp(-B)/70)*charging*q^2/B+2*(a/B)^6'/>"
                    "<Term type='2' expression='-138*(1-exp(-f)/70)*charging*q1*q2*(1/f-1/.6);"
                    "f=sqrt(r^2+B1*B2*exp(-r^2/(4*B1*B2)))'/>");
}

static void write_odd_model(FILE *out, const mixture *m) {
    write_custom_gb(out, m, m->recipe->method == NO_CUTOFF ? NO_CUTOFF : CUTOFF_NONPERIODIC,
                    "<Value name='n' type='1' expression='20*a2*max(.6-r,0)^2'/>"
                    "<Value name='u' type='0' expression='tanh(n)+.1*sin(x-z)'/>",
                    "<Term type='0' expression='3*u*cos(y)'/>"
                    "<Term type='1' expression='30*(n1*u2+n2*u1)*s1*s2*max(.6-r,0)^2'/>"
                    "<Term type='2' expression='9*q1*q2*u1*u2*max(.6-r,0)^2'/>");
}

static void write_other_forces(FILE *out, const mixture *m) {
    if (has(m, ALCHEMY))
        write_alchemy(out, m);
    if (has(m, CUSTOM_PAIRS)) {
        open_pairs(out, m, "(1+morph)*sqrt(e1*e2)*x*(x-1); x=(s1*s2/r^2)^3", true);
        write_groups(out, m, NULL, 0);
    }
    if (has(m, FIXED_PAIRS))
        write_fixed_pairs(out, m);
    if (has(m, MANY_GROUPS))
        write_many_groups(out, m);
    if (has(m, RESTRAINTS))
        write_restraints(out, m);
    if (has(m, TABLES))
        write_tables(out, m);
    if (has(m, TYPED))
        write_typed_pairs(out, m);
    if (has(m, CENTROIDS))
        write_centroids(out, m);
    if (has(m, STRUCTURE)) {
        write_structure(out, m, "OrientationRestraint", 1);
        write_structure(out, m, "RMSD", 2);
        write_structure(out, m, "RG", 5);
    }
    if (has(m, VARIABLES))
        write_variables(out, m);
    if (has(m, GBSA))
        write_gbsa(out, m);
    if (has(m, ODD_GB))
        write_odd_model(out, m);
    if (has(m, CUSTOM_GB))
        write_born_model(out, m);
}

/* Wraps each force in a <Force> of its own. No force of a mixture holds another. */
static void write_inner_forces(FILE *out, const mixture *m, void (*write)(FILE *, const mixture *)) {
    char *text = NULL;
    size_t size = 0;
    FILE *inner = open_memstream(&text, &size);
    assert_non_null(inner);
    write(inner, m);
    fclose(inner);
    for (const char *start = text, *end = NULL; (end = strstr(start, "</Force>")); start = end + strlen("</Force>"))
        fprintf(out, "<Force>%.*s</Force></Force>", (int)(end - start), start);
    free(text);
}

static void write_displacements(FILE *out, const mixture *m) {
    const int carbon = m->atom_count - 5, ion = carbon - 1;
    FOR_ATOMS(i) {
        if (has(m, SWAP) && i >= ion)
            fprintf(out, "<Particle type='offset' pi0='-1' pj0='-1' pi1='%d' pj1='%d'/>", i == ion ? ion : carbon,
                    i == ion ? carbon : ion);
        else
            fprintf(out, "<Particle type='fixed' d0x='%g' d0y='0' d0z='0' d1x='%g' d1y='%g' d1z='0'/>",
                    i >= carbon ? 0.02 : 0, i >= carbon ? 0.57 : 0, i >= carbon ? -3.3 : 0);
    }
}

static void write_atm(FILE *out, const mixture *m) {
    fprintf(out,
            "<Force type='ATMForce' version='0' energy='%s+(.05+.2*morph)*usc+2*coupling*log(1+exp(-usc/20)); "
            "usc=select(step(u-100), 100+100*(z^.0625-1)/(z^.0625+1), u); z=1+2*y+2*y^2; y=(u-100)/6.25; "
            "u=u1-(u0+charging)'>" GLOBALS "<Forces>",
            has(m, SWAP) ? "u0+5*sin(u0/90)" : "u0");
    if (!(has(m, SWAP) && has(m, TRANSFER)))
        write_inner_forces(out, m, write_nonbonded);
    write_inner_forces(out, m, write_other_forces);
    fputs("</Forces><Particles>", out);
    write_displacements(out, m);
    fputs("</Particles></Force>", out);
}

static void write_forces(FILE *out, const mixture *m) {
    write_bonded(out, m);
    fputs(m->recipe->movers, out);
    if (has(m, SWAP) == has(m, TRANSFER))
        write_nonbonded(out, m);
    if (has(m, SWAP | TRANSFER))
        write_atm(out, m);
    else
        write_other_forces(out, m);
}

char *mixture_xml(const mixture *m, size_t *size) {
    char *text = NULL;
    FILE *out = open_memstream(&text, size);
    assert_non_null(out);
    fputs("<System type='System' version='1'><PeriodicBoxVectors>", out);
    for (int row = 0; row < 3; row++)
        fprintf(out, "<%c x='%g' y='%g' z='%g'/>", 'A' + row, m->box.vectors[row][0], m->box.vectors[row][1],
                m->box.vectors[row][2]);
    fputs("</PeriodicBoxVectors><Particles>", out);
    FOR_ATOMS(i) {
        fprintf(out, "<Particle mass='%g'>%s</Particle>", m->atoms[i].mass, m->atoms[i].site ? m->atoms[i].site : "");
    }
    fputs("</Particles><Constraints>", out);
    FOR_PAIRS(i, j) {
        if (m->constrained[i][j])
            fprintf(out, "<Constraint p1='%d' p2='%d' d='%.6f'/>", i, j, distance(m, i, j));
    }
    fputs("</Constraints><Forces>", out);
    write_forces(out, m);
    fputs("</Forces></System>", out);
    fclose(out);
    return text;
}
