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

/* A user can name only the systems that they have loaded themselves, so a hash tells nothing of other users' work. */
hx_status hx_user_hold_system(hx_user *user, hx_loaded_system *loaded, hx_error *error);

/* Gives the caller a reference. */
hx_status hx_user_find_system(hx_user *user, const char *hash, hx_loaded_system **loaded, hx_error *error);

/* The user's hold on a System keeps the variant that they used last, so that new values find its context open. */
void hx_user_keep_variant(hx_user *user, hx_loaded_system *loaded);
void hx_user_drop_system(hx_user *user, const hx_loaded_system *loaded);

/* Drops the least recently used, until `keep` are left. */
void hx_user_drop_systems(hx_user *user, int64_t keep);

typedef struct hx_system_hold {
    hx_loaded_system *loaded;
    hx_loaded_system *variant; /* or NULL */
    TAILQ_ENTRY(hx_system_hold) link;
} hx_system_hold;

#endif
