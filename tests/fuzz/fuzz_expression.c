/* The input is the energy of a compound bond, and of a pair force with a long-range correction. */
#include "exercise.h"

#include <string.h>

#define COMMON                                                                                                         \
    "<GlobalParameters><P name='g' default='6'/></GlobalParameters><Functions>"                                        \
    "<F name='d' type='Discrete2DFunction' xsize='1' ysize='2'><Values><V v='1'/><V v='2'/></Values></F>"              \
    "<F name='f' type='Continuous1DFunction' min='0' max='2'><Values><V v='1'/><V v='2'/><V v='0'/></Values></F>"      \
    "</Functions>"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const forces[] = {
        "type='CustomCompoundBondForce' particles='4' usesPeriodic='1'><PerBondParameters><P name='a'/>"
        "</PerBondParameters><Bonds/>" COMMON,
        "type='CustomNonbondedForce' method='2' cutoff='1' useLongRangeCorrection='1'><PerParticleParameters>"
        "<P name='a'/></PerParticleParameters><Particles><P param1='0'/><P "
        "param1='2'/></Particles><Exclusions/>" COMMON,
    };
    char *energy = strndup((const char *)data, size);
    for (size_t i = 0; i < sizeof forces / sizeof *forces; i++) {
        char *xml;
        const int length = asprintf(&xml,
                                    "<System><PeriodicBoxVectors><A x='3' y='0' z='0'/><B x='0' y='3' z='0'/>"
                                    "<C x='0' y='0' z='3'/></PeriodicBoxVectors><Particles><P mass='1'/><P mass='1'/>"
                                    "</Particles><Constraints/><Forces><Force version='3' energy='%s' %s</Force>"
                                    "</Forces></System>",
                                    energy, forces[i]);
        REQUIRE(length > 0);
        exercise_system(xml, (size_t)length);
        free(xml);
    }
    free(energy);
    return 0;
}
