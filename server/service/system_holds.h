/* What each user has of the loaded Systems: holds, which let the user name a System by its hash, and charges to the
 * user's budget. On the loop. */
#ifndef HX_SERVICE_SYSTEM_HOLDS_H
#define HX_SERVICE_SYSTEM_HOLDS_H

#include "service/systems.h"

/* Lets the user name the System. A user can name only the systems that they have loaded themselves, so a hash tells
 * nothing of other users' work. */
hx_status hx_user_hold_system(hx_user *user, hx_loaded_system *loaded, hx_error *error);

/* Gives the caller a reference. */
hx_status hx_user_find_system(hx_user *user, const char *hash, hx_loaded_system **loaded, hx_error *error);

/* The user's hold on a System keeps the variant that they used last, so that new values find its context open. */
void hx_user_keep_variant(hx_user *user, hx_loaded_system *loaded);
void hx_user_drop_system(hx_user *user, const hx_loaded_system *loaded);

/* Drops the least recently used holds, until `keep` are left. */
void hx_user_drop_systems(hx_user *user, int64_t keep);

typedef struct hx_system_hold {
    hx_loaded_system *loaded;
    hx_loaded_system *variant; /* or NULL */
    TAILQ_ENTRY(hx_system_hold) link;
} hx_system_hold;

/* On the loop. A user pays for a System once, however many of their holds, ladders and jobs need it; and for a
 * variant's origin too. Each call that succeeds needs its hx_user_release_system, while the System still exists. To
 * make room, it drops the user's least recently used holds. With a NULL `error` it charges even past the limit, and
 * fails only if memory ran out. */
hx_status hx_user_charge_system(hx_user *user, const hx_loaded_system *loaded, hx_error *error);

/* Undoes one hx_user_charge_system. Does nothing for NULL. */
void hx_user_release_system(hx_user *user, const hx_loaded_system *loaded);

#endif
