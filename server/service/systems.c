#include "service/systems.h"

#include "scheduler/residency.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

void hx_hash(const void *data, size_t size, char hash[HX_HASH_BYTES]) {
    unsigned char bytes[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(bytes, data, size);
    sodium_bin2hex(hash, HX_HASH_BYTES, bytes, sizeof bytes);
}

static hx_loaded_system *share(hx_service *service, const char *hash, const char *pattern) {
    hx_loaded_system *loaded = NULL;
    LIST_FOREACH(loaded, &service->systems, link) {
        if (strcmp(loaded->hash, hash) == 0 && strcmp(loaded->pattern, pattern) == 0) {
            loaded->references++;
            break;
        }
    }
    return loaded;
}

hx_loaded_system *hx_system_share(hx_service *service, const char *hash) {
    return share(service, hash, "");
}

static void free_contents(const hx_loaded_system *loaded) {
    hx_system_free(loaded->system);
    if (!loaded->origin)
        free(loaded->xml);
}

static hx_loaded_system *adopt(const hx_loaded_system *newcomer) {
    hx_loaded_system *earlier = share(newcomer->service, newcomer->hash, newcomer->pattern);
    hx_loaded_system *loaded = earlier ? NULL : malloc(sizeof *loaded);
    if (!loaded) {
        free_contents(newcomer);
        return earlier;
    }
    *loaded = *newcomer;
    loaded->references = 1;
    if (loaded->origin)
        loaded->origin->references++;
    LIST_INSERT_HEAD(&loaded->service->systems, loaded, link);
    return loaded;
}

hx_loaded_system *hx_system_adopt(hx_service *service, const char *hash, char *xml, size_t xml_size,
                                  hx_system *system) {
    hx_loaded_system newcomer = {.xml = xml, .xml_size = xml_size, .system = system, .service = service};
    snprintf(newcomer.hash, sizeof newcomer.hash, "%s", hash);
    return adopt(&newcomer);
}

hx_loaded_system *hx_system_adopt_variant(hx_loaded_system *origin, const char *pattern, hx_system *variant) {
    hx_loaded_system newcomer = {.xml = origin->xml,
                                 .xml_size = origin->xml_size,
                                 .system = variant,
                                 .origin = origin,
                                 .service = origin->service};
    memcpy(newcomer.hash, origin->hash, sizeof newcomer.hash);
    snprintf(newcomer.pattern, sizeof newcomer.pattern, "%s", pattern);
    return adopt(&newcomer);
}

/* NOLINTBEGIN(misc-no-recursion): it goes only as deep as variants are made of variants. */

static void destroy_resident(hx_task *task) {
    hx_resident_destroy(HX_CONTAINER(task, hx_loaded_system, retirement)->retiring);
}

/* Visits each worker that has a resident, and then frees the System. */
static void retire(hx_task *task) {
    hx_loaded_system *loaded = HX_CONTAINER(task, hx_loaded_system, retirement);
    for (int device_index = 0; device_index < loaded->service->device_count; device_index++) {
        for (int precision = 0; precision < 2; precision++) {
            loaded->retiring = loaded->residents[device_index][precision];
            loaded->residents[device_index][precision] = NULL;
            if (loaded->retiring) {
                *task = (hx_task){.work = destroy_resident, .done = retire};
                hx_worker_send(loaded->service->devices[device_index].worker, task);
                return;
            }
        }
    }
    free_contents(loaded);
    hx_system_release(loaded->origin);
    free(loaded);
}

void hx_system_release(hx_loaded_system *loaded) {
    if (!loaded || --loaded->references > 0)
        return;
    LIST_REMOVE(loaded, link);
    retire(&loaded->retirement);
}

/* NOLINTEND(misc-no-recursion) */

hx_status hx_system_resident(hx_loaded_system *loaded, int device_index, hx_precision precision, hx_resident **resident,
                             hx_error *error) {
    hx_resident **slot = &loaded->residents[device_index][precision];
    if (!*slot)
        *slot = hx_resident_create(loaded->service->devices[device_index].worker, loaded->system, precision);
    *resident = *slot;
    return *slot ? HX_OK : hx_fail(error, HX_OUT_OF_MEMORY, "no memory to place the system");
}

void hx_system_label_molecules(const hx_system *system, int32_t *labels) {
    const hx_lists *molecules = &system->molecules;
    for (int32_t molecule = 0; molecule < molecules->count; molecule++)
        for (int32_t i = molecules->starts[molecule]; i < molecules->starts[molecule + 1]; i++)
            labels[molecules->items[i]] = molecule;
}
