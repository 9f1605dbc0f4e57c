#include "jobs/identity.h"

#include "proto/requests.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

/* Takes the reference, which may be NULL. */
static bool hash_json(json_t *json, char hash[HX_HASH_BYTES]) {
    char *text = json ? json_dumps(json, JSON_COMPACT | JSON_SORT_KEYS) : NULL;
    json_decref(json);
    if (!text)
        return false;
    hx_hash(text, strlen(text), hash);
    free(text);
    return true;
}

/* ---- The fingerprint ---- */

static bool is_label(const hx_value *key) {
    return hx_text_equals(key, "id") || hx_text_equals(key, "key") || hx_text_equals(key, "name") ||
           hx_text_equals(key, "reuse");
}

static void drop_options_as_before(json_t *summary) {
    const hx_run_options before = hx_run_options_before();
    for (const hx_run_option *option = hx_run_option_table; option < hx_run_option_table + HX_RUN_OPTION_COUNT;
         option++) {
        json_t *value = option->before ? hx_run_option_to_json(option, &before) : NULL;
        if (json_equal(value, json_object_get(summary, option->name)))
            json_object_del(summary, option->name);
        json_decref(value);
    }
}

bool hx_request_fingerprint(const hx_value *fields, const hx_stored_input *inputs, int input_count, bool of_old_release,
                            char fingerprint[HX_HASH_BYTES]) {
    json_t *summary = json_object();
    int failures = 0;
    for (int i = 0; i < input_count; i++)
        failures |= json_object_set_new(summary, inputs[i].name, json_string(inputs[i].hash));
    for (uint32_t i = 0; i < fields->via.map.size; i++) {
        const msgpack_object_kv *entry = &fields->via.map.ptr[i];
        const hx_bytes key = hx_as_bytes(&entry->key);
        if (entry->val.type != MSGPACK_OBJECT_NIL && !is_label(&entry->key) &&
            !json_object_getn(summary, key.data, key.size))
            failures |= json_object_setn_new(summary, key.data, key.size, hx_json_from_value(&entry->val));
    }
    if (of_old_release)
        drop_options_as_before(summary);
    return hash_json(summary, fingerprint) && !failures;
}

/* ---- The identity ---- */

/* The size goes first, so that no two lists of pieces give the same bytes. */
static void add_piece(crypto_hash_sha256_state *hash, const void *data, uint64_t size) {
    size = data ? size : 0;
    crypto_hash_sha256_update(hash, (const unsigned char *)&size, sizeof size);
    if (size > 0)
        crypto_hash_sha256_update(hash, data, size);
}

/* Of what the ladder and the starting frame come to, in whatever form they were given. */
static void hash_inputs(const hx_run_setup *setup, const char *states, const hx_own_tables *tables, const hx_fit *fit,
                        char text[HX_HASH_BYTES]) {
    const hx_system *system = setup->loaded->system;
    const size_t vector_bytes = (size_t)system->atom_count * sizeof(double[3]);
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    add_piece(&hash, states, strlen(states));
    add_piece(&hash, tables->pattern, strlen(tables->pattern));
    for (int32_t i = 0; i < setup->ladder.count; i++)
        add_piece(&hash, setup->ladder.states[i]->parameters, system->varying_value_count * sizeof(double));
    add_piece(&hash, setup->start.positions.values, vector_bytes);
    add_piece(&hash, setup->start.velocities.values, vector_bytes);
    add_piece(&hash, setup->start.boxes.values, sizeof(double[3][3]));
    add_piece(&hash, &(bool){fit->has_barostat}, sizeof(bool));
    add_piece(&hash, fit->pressure_offsets, sizeof fit->pressure_offsets);
    add_piece(&hash, &fit->surface_tension, sizeof fit->surface_tension);
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_final(&hash, digest);
    sodium_bin2hex(text, HX_HASH_BYTES, digest, sizeof digest);
}

bool hx_run_identify(hx_job_record *record, const hx_run_setup *setup, const char *states, const hx_own_tables *tables,
                     const hx_fit *fit) {
    char inputs[HX_HASH_BYTES];
    hash_inputs(setup, states, tables, fit, inputs);
    /* Only what departs from the behaviour before each option counts, so a new option changes no identity. */
    const hx_run_options before = hx_run_options_before();
    json_t *options = hx_run_options_to_json(&setup->options, &before);
    if (!setup->options.given.seed && json_object_set_new(options, "seed", json_string("random")) != 0) {
        json_decref(options);
        return false;
    }
    return hash_json(json_pack("{so ss ss ss ss}", "options", options, "system", record->system, "inputs", inputs,
                               "device", record->wanted_device, "precision", record->precision),
                     record->identity);
}
