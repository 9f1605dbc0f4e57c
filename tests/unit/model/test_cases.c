/* Real Systems, from OpenFE and openmmtools. */
#include "checks.h"

#include <archive.h>
#include <stdlib.h>

static hx_system *load_case(const char *name) {
    enum { ROOM = 2 << 20 };
    struct archive *file = archive_read_new();
    struct archive_entry *entry;
    archive_read_support_filter_gzip(file);
    archive_read_support_format_raw(file);
    assert_int_equal(archive_read_open_filename(file, text_of(HREX_CASES "/%s/system.xml.gz", name), 65536),
                     ARCHIVE_OK);
    assert_int_equal(archive_read_next_header(file, &entry), ARCHIVE_OK);
    char *xml = calloc(ROOM, 1);
    assert_in_range(archive_read_data(file, xml, ROOM - 1), 1, ROOM - 2);
    archive_read_free(file);
    hx_system *system = must_parse(xml);
    free(xml);
    return system;
}

TEST(the_mesh_is_that_of_openmm_on_cuda) {
    static const struct {
        const char *name;
        double alpha;
        int grid[3];
    } cases[] = {
        {"rbfe-solvent", 2.9202898720871846, {27, 27, 20}},
        {"hydration", 2.628260884878466, {24, 24, 24}},
        {"alanine-rest2", 2.9202898720871846, {30, 30, 30}},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        hx_system *system = load_case(cases[i].name);
        const hx_nonbonded_force *force = &system->forces[system->nonbonded_index].nonbonded;
        check_near(force->ewald_alpha, cases[i].alpha, 1e-15, cases[i].name);
        assert_memory_equal(force->grid, cases[i].grid, sizeof force->grid);
        hx_system_free(system);
    }
}

TEST(water_hydrogens_are_inert_in_soft_cores) {
    static const char *const names[] = {"rbfe-solvent", "hydration"};
    for (int i = 0; i < COUNT(names); i++) {
        hx_system *system = load_case(names[i]);
        const hx_constraints *constraints = &system->constraints;
        int checked = 0;
        for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++) {
            for (int32_t w = 0; force->kind == HX_FORCE_PAIRS && w < constraints->water_count; w++, checked++) {
                const int32_t *atoms = constraints->waters[w].atoms;
                assert_true(!force->pairs.inert[atoms[0]] && force->pairs.inert[atoms[1]] &&
                            force->pairs.inert[atoms[2]]);
            }
        }
        assert_true(checked > 500);
        hx_system_free(system);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_mesh_is_that_of_openmm_on_cuda),
        cmocka_unit_test(water_hydrogens_are_inert_in_soft_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
