/* GBSAOBCForce: implicit solvent. States cannot set its parameters, and it has no terms beside its pairs. */
#include "model/forces/gbsa.h"

#include "model/forces/extraction.h"
#include "model/openmm/reader.h"

static void read_gbsa(hx_reader *reader, const hx_element *element, hx_force *force) {
    static const double radius_offset = 0.009, default_surface_energy = 2.25936;
    hx_build *build = reader->build;
    hx_gbsa_force *gbsa = &force->gbsa;
    gbsa->method = (hx_pair_method)hx_xml_whole(build, element, "method", HX_NO_CUTOFF, HX_CUTOFF_PERIODIC);
    gbsa->cutoff = hx_reader_cutoff(reader, element, gbsa->method);
    gbsa->solute_dielectric = hx_xml_positive(build, element, "soluteDielectric");
    gbsa->solvent_dielectric = hx_xml_positive(build, element, "solventDielectric");
    gbsa->surface_energy = hx_xml_number_or(build, element, "surfaceAreaEnergy", default_surface_energy);
    const hx_element *list = hx_reader_particles(reader, element);
    hx_gbsa_particle *next = gbsa->particles = HX_KEEP(build, list->child_count, hx_gbsa_particle);
    for (const hx_element *item = list->children; item; item = item->next, next++) {
        next->charge = hx_xml_number(build, item, "q");
        next->radius = hx_xml_number(build, item, "r");
        next->scale = hx_xml_not_negative(build, item, "scale");
        if (next->radius <= radius_offset)
            hx_xml_fail(build, item, HX_BAD_INPUT, "r is %g, but must be above %g", next->radius, radius_offset);
    }
}

static bool cut_gbsa(hx_extraction *from, int index, hx_force *force) {
    (void)index;
    force->gbsa.method = HX_NO_CUTOFF;
    force->gbsa.particles = hx_extract_rows(from, &from->atoms, force->gbsa.particles, sizeof(hx_gbsa_particle));
    return true;
}

bool hx_gb_meets_all_pairs(const hx_system *system, hx_pair_method method) {
    if (method != HX_CUTOFF_PERIODIC)
        return method == HX_CUTOFF_NONPERIODIC && system->periodic_cutoff > 0;
    const hx_force *nonbonded = system->nonbonded_index >= 0 ? &system->forces[system->nonbonded_index] : NULL;
    return nonbonded && nonbonded->nonbonded.method < HX_CUTOFF_PERIODIC;
}

static int list_loads(const hx_system *system, const hx_force *force, bool on_gpu,
                      hx_force_load loads[HX_MAX_FORCE_LOADS]) {
    static const double cpu_pair_seconds = 100e-9, gpu_pair_seconds = 150e-12; /* on the devices of scheduler/cost.c */
    const bool ignores_cutoff = on_gpu && hx_gb_meets_all_pairs(system, force->gbsa.method);
    loads[0] = (hx_force_load){HX_LOAD_PAIRS, .pairs = {.method = force->gbsa.method,
                                                        .cutoff = force->gbsa.cutoff,
                                                        .ignores_cutoff = ignores_cutoff,
                                                        .seconds_each = on_gpu ? gpu_pair_seconds : cpu_pair_seconds}};
    return 1;
}

static const hx_force_type types[] = {
    {"GBSAOBCForce", 2, read_gbsa},
    {0},
};

const hx_model_force_ops hx_model_gbsa_ops = {
    .types = types,
    .may_be_in_atm = true,
    .cut = cut_gbsa,
    .list_loads = list_loads,
};
