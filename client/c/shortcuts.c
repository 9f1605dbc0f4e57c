#include "client.h"

#include <sodium.h>

hrex_status hrex_load_system(hrex_client *client, const void *xml, size_t bytes, char system[HREX_SYSTEM_ID_BYTES],
                             hrex_value **reply) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, xml, bytes);
    sodium_bin2hex(system, HREX_SYSTEM_ID_BYTES, hash, sizeof hash);
    hrex_request *request = hrex_request_new(client, "load_system");
    hrex_set_text(request, "system", system);
    const hrex_status status = hrex_call(request, reply);
    if (status != HREX_NOT_FOUND)
        return status;
    request = hrex_request_new(client, "load_system");
    hrex_set_data(request, "xml", xml, bytes);
    return hrex_call(request, reply);
}

static hrex_request *request_for(hrex_client *client, const char *op, const int64_t *replicas, size_t count) {
    hrex_request *request = hrex_request_new(client, op);
    hrex_set_ints(request, "replicas", replicas, count);
    return request;
}

static hrex_status copy_reals(hrex_client *client, const hrex_value *reply, const char *field, double *out,
                              size_t count) {
    if (!out || hrex_copy_array(hrex_get(reply, field), out, count * sizeof *out))
        return HREX_OK;
    size_t bytes = 0;
    hrex_as_data(hrex_get(reply, field), &bytes);
    return hx_client_fail(client, HREX_BAD_REQUEST, "the reply has %zu %s, but the call has room for %zu",
                          bytes / sizeof *out, field, count);
}

hrex_status hrex_minimize(hrex_client *client, const int64_t *replicas, size_t count) {
    return hrex_call(request_for(client, "minimize", replicas, count), NULL);
}

hrex_status hrex_step(hrex_client *client, const int64_t *replicas, size_t count, int64_t steps) {
    hrex_request *request = request_for(client, "step", replicas, count);
    hrex_set_int(request, "steps", steps);
    return hrex_call(request, NULL);
}

hrex_status hrex_evaluate(hrex_client *client, const int64_t *replicas, size_t count, size_t atom_count,
                          double *energies, double *forces) {
    hrex_request *request = request_for(client, "evaluate", replicas, count);
    if (forces)
        hrex_set_texts(request, "fields", (const char *[]){"forces"}, 1);
    hrex_value *reply = NULL;
    hrex_status status = hrex_call(request, &reply);
    if (status == HREX_OK)
        status = copy_reals(client, reply, "energies", energies, count);
    if (status == HREX_OK)
        status = copy_reals(client, reply, "forces", forces, count * atom_count * 3);
    hrex_reply_free(reply);
    return status;
}

hrex_status hrex_reduced_energies(hrex_client *client, const int64_t *replicas, size_t count, size_t state_count,
                                  double *reduced) {
    hrex_value *reply = NULL;
    hrex_status status = hrex_call(request_for(client, "energy_matrix", replicas, count), &reply);
    if (status == HREX_OK)
        status = copy_reals(client, reply, "reduced_energies", reduced, count * state_count);
    hrex_reply_free(reply);
    return status;
}

hrex_status hrex_assign_states(hrex_client *client, const int64_t *replicas, size_t count, const int64_t *states) {
    hrex_request *request = request_for(client, "write_replicas", replicas, count);
    hrex_set_ints(request, "states", states, count);
    return hrex_call(request, NULL);
}

hrex_status hrex_free_replicas(hrex_client *client, const int64_t *replicas, size_t count) {
    return hrex_call(request_for(client, "free_replicas", replicas, count), NULL);
}
