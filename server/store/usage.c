/* The log of requests, and each user's device time by day. */
#include "store/database.h"

void hx_usage_add(hx_store *store, const char *user, const char *device, double seconds, int64_t requests) {
    HX_EXECUTE(store,
               "INSERT INTO usage VALUES (?1, date('now'), ?2, ?3, ?4) ON CONFLICT (user, day, device)"
               " DO UPDATE SET device_seconds = device_seconds + ?3, requests = requests + ?4",
               hx_sql_text(user), hx_sql_text(device), hx_sql_real(seconds), hx_sql_int(requests));
}

hx_status hx_store_log_requests(hx_store *store, const hx_request_record *requests, size_t count, int64_t keep,
                                hx_error *error) {
    hx_sql_begin_adding(store);
    for (const hx_request_record *request = requests; request < requests + count; request++) {
        if (!request->is_unfinished)
            HX_EXECUTE(store, "INSERT INTO requests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       hx_sql_text(request->owner), hx_sql_text(request->op),
                       hx_sql_text(request->system[0] ? request->system : NULL), hx_sql_int(request->replicas),
                       hx_sql_text(request->device), hx_sql_text(hx_status_name(request->outcome)),
                       hx_sql_real(request->received), hx_sql_real(request->seconds),
                       hx_sql_real(request->device_seconds));
        if (request->device)
            hx_usage_add(store, request->owner, request->device, request->device_seconds - request->counted_seconds,
                         !request->is_unfinished);
    }
    HX_EXECUTE(store, "DELETE FROM requests WHERE id <= (SELECT max(id) FROM requests) - ?", hx_sql_int(keep));
    return hx_sql_end(store, error);
}

hx_status hx_store_read_usage(hx_store *store, const char *user, double since, char **usage, hx_error *error) {
    hx_sql_begin(store);
    *usage = hx_sql_first_text(
        store, HX_SELECT(store,
                         "SELECT json_group_array(json_object('user', user, 'device', device,"
                         " 'device_seconds', seconds, 'requests', requests)) FROM"
                         " (SELECT user, device, total(device_seconds) AS seconds, sum(requests) AS requests FROM usage"
                         " WHERE (?1 IS NULL OR user = ?1) AND day >= date(?2, 'unixepoch')"
                         " GROUP BY user, device ORDER BY user, device)",
                         hx_sql_text(user), hx_sql_real(since)));
    return hx_sql_end_with_text(store, usage, error);
}
