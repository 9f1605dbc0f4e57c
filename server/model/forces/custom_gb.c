/* CustomGBForce: implicit solvent by the user's own expressions. States change it through globals alone. */
#include "model/forces/extraction.h"
#include "model/forces/gb_formulas.h"
#include "model/forces/gbsa.h"
#include "model/openmm/reader.h"

static bool lacks_derivative_by(const hx_force *force, int global) {
    return hx_gb_reads_global(force->custom_gb.formulas, global);
}

static bool is_tied_to_space(hx_build *build, const hx_force *force) {
    (void)build;
    return hx_gb_reads_positions(force->custom_gb.formulas);
}

static bool cut_custom_gb(hx_extraction *from, int index, hx_force *force) {
    (void)index;
    hx_custom_gb_force *gb = &force->custom_gb;
    gb->method = HX_NO_CUTOFF;
    gb->parameters = hx_extract_rows(from, &from->atoms, gb->parameters, gb->parameter_count * sizeof(double));
    gb->exclusions = hx_extract_exclusions(from, &gb->exclusions);
    return !hx_gb_reads_positions(gb->formulas);
}

static int list_loads(const hx_system *system, const hx_force *force, bool on_gpu,
                      hx_force_load loads[HX_MAX_FORCE_LOADS]) {
    const hx_custom_gb_force *gb = &force->custom_gb;
    const double varying_share = hx_gb_reads_globals(gb->formulas);
    int count = 0;
    for (const hx_gb_pass *pass = gb->formulas->passes; pass < gb->formulas->passes + HX_GB_PASSES; pass++) {
        loads[count++] =
            (hx_force_load){HX_LOAD_TERMS, system->atom_count, 1, pass->of_atom, .varying_share = varying_share};
        if (pass->has_pairs)
            loads[count++] =
                (hx_force_load){HX_LOAD_PAIRS, .formula = pass->of_pair, .varying_share = varying_share,
                                .pairs = {.method = gb->method,
                                          .cutoff = gb->cutoff,
                                          .ignores_cutoff = on_gpu && hx_gb_meets_all_pairs(system, gb->method)}};
    }
    return count;
}

static const hx_force_type types[] = {
    {"CustomGBForce", 2, hx_read_custom_gb},
    {0},
};

const hx_model_force_ops hx_model_custom_gb_ops = {
    .types = types,
    .may_be_in_atm = true,
    .lacks_derivative_by = lacks_derivative_by,
    .is_tied_to_space = is_tied_to_space,
    .cut = cut_custom_gb,
    .list_loads = list_loads,
};
