#include "service/users.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>

void hx_user_name(uid_t uid, char name[HX_LABEL_BYTES]) {
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (getpwuid_r(uid, &entry, strings, sizeof strings, &found) == 0 && found)
        snprintf(name, HX_LABEL_BYTES, "%s", found->pw_name);
    else
        snprintf(name, HX_LABEL_BYTES, "uid:%u", uid);
}

static bool is_admin(const hx_config *config, const char *name) {
    for (int i = 0; i < config->admins.count; i++)
        if (strcmp(name, config->admins.items[i]) == 0)
            return true;
    return false;
}

hx_user *hx_service_find_user(const hx_service *service, const char *name) {
    hx_user *user = NULL;
    LIST_FOREACH(user, &service->users, link)
        if (strcmp(user->name, name) == 0)
            break;
    return user;
}

hx_user *hx_service_user(hx_service *service, const char *name) {
    hx_user *user = hx_service_find_user(service, name);
    if (user)
        return user;
    user = calloc(1, sizeof *user);
    if (!user)
        return NULL;
    snprintf(user->name, sizeof user->name, "%s", name);
    user->is_admin = is_admin(service->config, name);
    user->budget.limit = service->config->limits.host_bytes;
    user->budget.total = &service->budget;
    hx_user_queue_init(&user->helper_queue, &service->helper_pool, HX_HELPERS_PER_USER);
    hx_user_queue_init(&user->analysis_queue, &service->analysis_pool, HX_ANALYSIS_THREADS_PER_USER);
    TAILQ_INIT(&user->systems);
    TAILQ_INIT(&user->replica_sets);
    LIST_INSERT_HEAD(&service->users, user, link);
    return user;
}
