/* Finding and naming users. On the loop. */
#ifndef HX_SERVICE_USERS_H
#define HX_SERVICE_USERS_H

#include "service/service.h"

/* The threads of each pool that one user may occupy at a time. */
enum { HX_HELPERS_PER_USER = 3, HX_ANALYSIS_THREADS_PER_USER = 2 };

/* NULL if no user of that name has been seen. */
hx_user *hx_service_find_user(const hx_service *service, const char *name);

/* Finds or adds a user, who then lasts as long as the service. NULL if memory ran out. */
hx_user *hx_service_user(hx_service *service, const char *name);

/* The name that a uid has on this host, or "uid:N". */
void hx_user_name(uid_t uid, char name[HX_LABEL_BYTES]);

#endif
