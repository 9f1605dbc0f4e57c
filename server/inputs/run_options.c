#include "inputs/run_options.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

void hx_copy_indices(const hx_value *list, int32_t *indices) {
    for (size_t i = 0; i < hx_list_size(list); i++)
        indices[i] = (int32_t)MIN(hx_as_int(hx_list_item(list, i), 0), INT32_MAX);
}

double hx_steps_per_iteration(const hx_run_options *options) {
    return fmax(1, round(options->exchange_every / options->timestep));
}

int64_t hx_iterations_in(const hx_run_options *options, double time) {
    const double huge_count = 1e15; /* past what any spec allows, yet safe to convert to an integer */
    const double iteration = options->timestep * hx_steps_per_iteration(options);
    return (int64_t)fmin(huge_count, fmax(time > 0, round(time / iteration)));
}

/* ---- Reading. `field` is the option's name in the request ---- */

static hx_status check_real(hx_option_range range, const char *field, double value, hx_error *error) {
    if (range == HX_RANGE_NOT_NEGATIVE && value < 0)
        return hx_fail_field(error, HX_BAD_INPUT, field, "must not be negative");
    if (range == HX_RANGE_POSITIVE && value <= 0)
        return hx_fail_field(error, HX_BAD_INPUT, field, "must be positive");
    if (range == HX_RANGE_FRACTION && (value <= 0 || value >= 1))
        return hx_fail_field(error, HX_BAD_INPUT, field, "must lie between 0 and 1");
    return HX_OK;
}

static hx_status check_integer(hx_option_range range, const char *field, int64_t value, hx_error *error) {
    if (range == HX_RANGE_POSITIVE && (value < 1 || value > INT32_MAX))
        return hx_fail_field(error, HX_BAD_INPUT, field, "must be from 1 to %d", INT32_MAX);
    return HX_OK;
}

static hx_status read_choice(const char *field, const hx_value *given, const char *choices, char *word,
                             hx_error *error) {
    if (!hx_is_choice(hx_copy_text(given, word, HX_CHOICE_BYTES), choices))
        return hx_fail_field(error, HX_BAD_INPUT, field, "'%s' is not one of %s", word, choices);
    return HX_OK;
}

static hx_status allocate_atoms(hx_atom_list *atoms, size_t count, hx_error *error) {
    atoms->indices = calloc(count, sizeof *atoms->indices);
    if (!atoms->indices)
        return hx_fail(error, HX_OUT_OF_MEMORY, "no memory for a list of atoms");
    atoms->count = (int32_t)count;
    return HX_OK;
}

static hx_status read_atoms(const char *field, const hx_value *list, hx_atom_list *atoms, hx_error *error) {
    if (hx_list_size(list) == 0)
        return hx_fail_field(error, HX_BAD_INPUT, field, "the list is empty");
    HX_TRY(allocate_atoms(atoms, hx_list_size(list), error));
    hx_copy_indices(list, atoms->indices);
    return HX_OK;
}

static hx_status read_torsions(const hx_value *list, hx_atom_list *atoms, hx_error *error) {
    if (hx_list_size(list) == 0)
        return HX_OK;
    HX_TRY(allocate_atoms(atoms, HX_TORSION_ATOMS * hx_list_size(list), error));
    for (size_t i = 0; i < hx_list_size(list); i++)
        hx_copy_indices(hx_list_item(list, i), atoms->indices + HX_TORSION_ATOMS * i);
    return HX_OK;
}

static hx_status read_texts(const char *field, const hx_value *list, hx_text_list *texts, hx_error *error) {
    if (hx_list_size(list) > HX_MOST_LISTED_TEXTS)
        return hx_fail_field(error, HX_LIMIT_EXCEEDED, field, "%zu are past the limit of %d", hx_list_size(list),
                             HX_MOST_LISTED_TEXTS);
    for (texts->count = 0; (size_t)texts->count < hx_list_size(list); texts->count++) {
        const hx_value *item = hx_list_item(list, texts->count);
        if (hx_as_bytes(item).size >= HX_LISTED_TEXT_BYTES)
            return hx_fail_field(error, HX_LIMIT_EXCEEDED, field, "each must be under %d bytes", HX_LISTED_TEXT_BYTES);
        hx_copy_text(item, texts->texts[texts->count], HX_LISTED_TEXT_BYTES);
    }
    return HX_OK;
}

static hx_status read_option(hx_run_options *options, const hx_run_option *option, const hx_value *fields,
                             size_t prefix_length, hx_error *error) {
    const char *field = option->name + prefix_length;
    const hx_value *given = hx_find(fields, field);
    if (!given)
        return HX_OK;
    if (option->needs && !hx_find(fields, option->needs + prefix_length))
        return hx_fail_field(error, HX_BAD_INPUT, field, "it needs %s", option->needs + prefix_length);
    *(bool *)((char *)options + option->given_offset) = true;
    void *value = hx_run_option_value(option, options);
    switch (option->type) {
    case HX_OPTION_BOOL:
        *(bool *)value = hx_as_bool(given, false);
        break;
    case HX_OPTION_INT:
        *(int64_t *)value = hx_as_int(given, 0);
        return check_integer(option->range, field, *(int64_t *)value, error);
    case HX_OPTION_REAL:
        *(double *)value = hx_as_real(given, 0);
        return check_real(option->range, field, *(double *)value, error);
    case HX_OPTION_CHOICE:
        return read_choice(field, given, option->choices, value, error);
    case HX_OPTION_ATOMS:
        return read_atoms(field, given, value, error);
    case HX_OPTION_TORSIONS:
        return read_torsions(given, value, error);
    case HX_OPTION_TEXTS:
        return read_texts(field, given, value, error);
    }
    return HX_OK;
}

hx_status hx_run_options_read(hx_run_options *options, const hx_value *fields, hx_error *error) {
    for (int i = 0; i < HX_RUN_OPTION_COUNT; i++)
        HX_TRY(read_option(options, &hx_run_option_table[i], fields, 0, error));
    return HX_OK;
}

hx_status hx_run_options_read_group(hx_run_options *options, const hx_value *fields, const char *prefix,
                                    hx_error *error) {
    *options = hx_run_options_default();
    for (int i = 0; i < HX_RUN_OPTION_COUNT; i++)
        if (!hx_run_option_table[i].only_in_runs && strncmp(hx_run_option_table[i].name, prefix, strlen(prefix)) == 0)
            HX_TRY(read_option(options, &hx_run_option_table[i], fields, strlen(prefix), error));
    return HX_OK;
}

hx_status hx_run_options_read_one(hx_run_options *options, hx_run_option_id id, const hx_value *fields,
                                  hx_error *error) {
    return read_option(options, &hx_run_option_table[id], fields, 0, error);
}

/* ---- Writing ---- */

static json_t *atoms_to_json(const hx_atom_list *atoms, bool are_torsions) {
    json_t *list = json_array();
    for (int32_t i = 0; i < atoms->count; i += are_torsions ? HX_TORSION_ATOMS : 1) {
        const int32_t *next = atoms->indices + i;
        json_t *item = are_torsions ? json_pack("[iiii]", next[0], next[1], next[2], next[3]) : json_integer(*next);
        if (json_array_append_new(list, item) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *texts_to_json(const hx_text_list *texts) {
    json_t *list = json_array();
    for (int i = 0; i < texts->count; i++) {
        if (json_array_append_new(list, json_string(texts->texts[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

json_t *hx_run_option_to_json(const hx_run_option *option, const hx_run_options *options) {
    const void *value = hx_run_option_value(option, options);
    switch (option->type) {
    case HX_OPTION_BOOL:
        return json_boolean(*(const bool *)value);
    case HX_OPTION_INT:
        return json_integer(*(const int64_t *)value);
    case HX_OPTION_REAL:
        return json_real(*(const double *)value);
    case HX_OPTION_CHOICE:
        return json_string(value);
    case HX_OPTION_ATOMS:
    case HX_OPTION_TORSIONS:
        return atoms_to_json(value, option->type == HX_OPTION_TORSIONS);
    case HX_OPTION_TEXTS:
        return texts_to_json(value);
    }
    return NULL;
}

static bool lacks_what_it_needs(const hx_run_option *option, const hx_run_options *options) {
    const hx_atom_list *atoms = option->needs ? hx_run_option_value(hx_run_option_named(option->needs), options) : NULL;
    return atoms && atoms->count == 0;
}

/* False if memory ran out. */
static bool add_if_in_use(json_t *object, const hx_run_option *option, const hx_run_options *options,
                          const hx_run_options *baseline) {
    static const hx_run_options zero;
    if (lacks_what_it_needs(option, options))
        return true;
    const bool is_always_stated = !baseline && (option->initial || option->before);
    json_t *value = hx_run_option_to_json(option, options);
    json_t *unstated = hx_run_option_to_json(option, baseline ? baseline : &zero);
    bool is_whole = value && unstated;
    if (is_whole && (is_always_stated || !json_equal(value, unstated)))
        is_whole = json_object_set(object, option->name, value) == 0;
    json_decref(value);
    json_decref(unstated);
    return is_whole;
}

json_t *hx_run_options_to_json(const hx_run_options *options, const hx_run_options *baseline) {
    json_t *object = json_object();
    for (int i = 0; i < HX_RUN_OPTION_COUNT; i++) {
        if (!add_if_in_use(object, &hx_run_option_table[i], options, baseline)) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}
