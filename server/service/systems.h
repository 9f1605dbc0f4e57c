/* Systems in memory. One is named by the hash of its XML, and shared by all who have loaded it. So is a variant
 * (model/parameters.h), by all whose ladders vary the same rows; it has its origin's hash and XML. */
#ifndef HX_SERVICE_SYSTEMS_H
#define HX_SERVICE_SYSTEMS_H

#include "service/service.h"

typedef struct hx_loaded_system {
    char hash[HX_HASH_BYTES];
    char *xml; /* kept for the jobs that will store it */
    size_t xml_size;
    hx_system *system;
    struct hx_loaded_system *origin; /* of a variant, which holds a reference to it */
    char pattern[HX_HASH_BYTES];     /* of a variant; else empty */

    hx_service *service;
    int references;
    hx_resident *residents[HX_MAX_WORKERS][2]; /* by device and precision; made when first needed */
    hx_task retirement;
    hx_resident *retiring;
    LIST_ENTRY(hx_loaded_system) link;
} hx_loaded_system;

/* SHA-256, in hexadecimal. */
void hx_hash(const void *data, size_t size, char hash[HX_HASH_BYTES]);

/* Each of the next three gives the caller a reference, or NULL. */
hx_loaded_system *hx_system_share(hx_service *service, const char *hash);

/* Takes `xml` and `system` in any case. If the same System has arrived meanwhile, that one is shared. */
hx_loaded_system *hx_system_adopt(hx_service *service, const char *hash, char *xml, size_t xml_size, hx_system *system);
hx_loaded_system *hx_system_adopt_variant(hx_loaded_system *origin, const char *pattern, hx_system *variant);
void hx_system_release(hx_loaded_system *loaded);

hx_status hx_system_resident(hx_loaded_system *loaded, int device_index, hx_precision precision, hx_resident **resident,
                             hx_error *error);

/* Writes each atom's molecule. */
void hx_system_label_molecules(const hx_system *system, int32_t *labels);

#endif
