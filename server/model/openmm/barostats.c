/* The forces without energy: barostats, AndersenThermostat and CMMotionRemover. */
#include "model/openmm/reader.h"

/* A barostat that is off gives way to one that is on, or to an earlier one: it is then read into scratch memory. */
static hx_barostat *read_barostat(hx_reader *reader, const hx_element *element, hx_barostat_kind kind) {
    hx_barostat *barostat = &reader->system->barostat;
    const int frequency = hx_xml_whole(reader->build, element, "frequency", 0, INT32_MAX);
    if (frequency > 0 && hx_barostat_acts(barostat))
        hx_reader_refuse(reader, "more than one barostat");
    if (!hx_xml_flag_or(reader->build, element, "rigidScaling", true) && frequency > 0)
        hx_reader_refuse(reader, "a barostat that scales atoms rather than molecules (rigidScaling off)");
    if (frequency == 0 && barostat->kind != HX_BAROSTAT_NONE)
        barostat = HX_SCRATCH(reader->build, 1, hx_barostat);
    *barostat = (hx_barostat){.kind = kind, .frequency = frequency, .scales = {true, true, true}};
    barostat->temperature = hx_xml_positive(reader->build, element, "temperature");
    return barostat;
}

void hx_read_isotropic_barostat(hx_reader *reader, const hx_element *element, hx_force *force) {
    (void)force;
    hx_barostat *barostat = read_barostat(reader, element, HX_BAROSTAT_ISOTROPIC);
    barostat->pressure = hx_xml_number(reader->build, element, "pressure");
}

/* The pressure along the first axis that scales stands for the barostat's. */
void hx_read_anisotropic_barostat(hx_reader *reader, const hx_element *element, hx_force *force) {
    (void)force;
    static const char *const pressures[] = {"pressurex", "pressurey", "pressurez"};
    static const char *const scales[] = {"scalex", "scaley", "scalez"};
    hx_barostat *barostat = read_barostat(reader, element, HX_BAROSTAT_ANISOTROPIC);
    bool any_scales = false;
    for (int axis = 0; axis < 3; axis++) {
        barostat->scales[axis] = hx_xml_number(reader->build, element, scales[axis]) != 0;
        if (!barostat->scales[axis])
            continue;
        const double pressure = hx_xml_number(reader->build, element, pressures[axis]);
        if (!any_scales)
            barostat->pressure = pressure;
        barostat->pressure_offsets[axis] = pressure - barostat->pressure;
        any_scales = true;
    }
    if (!any_scales)
        hx_xml_fail(reader->build, element, HX_BAD_INPUT, "scalex, scaley and scalez are all off");
}

void hx_read_membrane_barostat(hx_reader *reader, const hx_element *element, hx_force *force) {
    (void)force;
    enum { XY_ISOTROPIC, XY_ANISOTROPIC };
    enum { Z_FREE, Z_FIXED, CONSTANT_VOLUME };
    hx_barostat *barostat = read_barostat(reader, element, HX_BAROSTAT_MEMBRANE);
    barostat->pressure = hx_xml_number(reader->build, element, "pressure");
    barostat->surface_tension = hx_xml_number(reader->build, element, "surfaceTension");
    barostat->couples_xy = hx_xml_whole(reader->build, element, "xymode", XY_ISOTROPIC, XY_ANISOTROPIC) == XY_ISOTROPIC;
    const int z_mode = hx_xml_whole(reader->build, element, "zmode", Z_FREE, CONSTANT_VOLUME);
    barostat->scales[2] = z_mode == Z_FREE;
    barostat->keeps_volume = z_mode == CONSTANT_VOLUME;
}

/* The Langevin integrator holds the temperature, so the thermostat's collisions are not made. */
void hx_read_thermostat(hx_reader *reader, const hx_element *element, hx_force *force) {
    (void)force;
    const double temperature = hx_xml_positive(reader->build, element, "temperature");
    const double earlier = reader->system->thermostat_temperature;
    if (earlier != 0 && earlier != temperature)
        hx_xml_fail(reader->build, element, HX_BAD_INPUT,
                    "the temperature is %g K, but an earlier thermostat's is %g K", temperature, earlier);
    reader->system->thermostat_temperature = temperature;
}

void hx_read_motion_remover(hx_reader *reader, const hx_element *element, hx_force *force) {
    (void)force;
    const int frequency = hx_xml_whole(reader->build, element, "frequency", 0, INT32_MAX);
    int *current = &reader->system->centre_of_mass_frequency;
    if (*current == 0 || (frequency > 0 && frequency < *current))
        *current = frequency;
}
