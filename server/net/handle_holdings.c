/* What users hold beside their jobs, as `status` and `resident` list it; and `stop`. */
#include "net/handlers.h"

#include "base/clock.h"
#include "base/log.h"
#include "net/in_flight.h"
#include "service/system_holds.h"
#include "service/users.h"

#include <inttypes.h>
#include <string.h>

static bool may_manage(const hx_user *user, const hx_user *owner) {
    return user == owner || user->is_admin;
}

/* ---- status ---- */

static void put_request_line(hx_writer *reply, const hx_request *listed, const hx_user *reader) {
    hx_begin_map(reply, NULL);
    hx_put_int(reply, "request", listed->serial);
    hx_put_text(reply, "owner", listed->user->name);
    hx_put_text(reply, "op", hx_request_types[listed->op].name);
    hx_put_text(reply, "device", hx_request_device(listed));
    hx_put_real(reply, "seconds", hx_now() - listed->received);
    hx_put_real(reply, "device_seconds", listed->activity ? listed->activity->device_seconds : 0);
    if (may_manage(reader, listed->user) && listed->replica_set)
        hx_put_int(reply, "ladder", listed->replica_set->id);
    else if (may_manage(reader, listed->user))
        hx_put_nil(reply, "ladder");
    hx_end(reply);
}

static void put_ladder_line(hx_writer *reply, const hx_replica_set *replica_set, const hx_user *reader) {
    hx_begin_map(reply, NULL);
    hx_put_int(reply, "ladder", replica_set->id);
    hx_put_text(reply, "owner", replica_set->owner->name);
    hx_put_text(reply, "device", hx_replica_set_device(replica_set));
    hx_put_int(reply, "replicas", replica_set->replica_count);
    if (may_manage(reader, replica_set->owner)) {
        hx_put_text(reply, "system", replica_set->loaded->hash);
        hx_put_int(reply, "atoms", replica_set->loaded->system->atom_count);
        hx_put_int(reply, "states", replica_set->ladder.count);
        hx_put_int(reply, "host_bytes", hx_replica_set_host_bytes(replica_set));
        hx_put_real(reply, "idle_seconds", hx_replica_set_idle_seconds(replica_set));
    }
    hx_end(reply);
}

static void put_requests(hx_request *request) {
    const hx_request *listed = NULL;
    hx_begin_list(&request->reply, "requests");
    TAILQ_FOREACH(listed, &request->server->in_flight, link)
        if (listed != request && listed->op != HX_OP_WATCH)
            put_request_line(&request->reply, listed, request->user);
    hx_end(&request->reply);
}

static void put_ladders(hx_request *request) {
    const hx_user *user = NULL;
    const hx_replica_set *replica_set = NULL;
    hx_begin_list(&request->reply, "ladders");
    LIST_FOREACH(user, &request->service->users, link)
        TAILQ_FOREACH(replica_set, &user->replica_sets, link)
            put_ladder_line(&request->reply, replica_set, request->user);
    hx_end(&request->reply);
}

static void put_users(hx_request *request) {
    hx_writer *reply = &request->reply;
    const hx_user *user = NULL;
    hx_begin_list(reply, "users");
    LIST_FOREACH(user, &request->service->users, link) {
        const int64_t bytes = user->budget.bytes - (user == request->user ? request->charge.bytes : 0);
        if (user != request->user && !(request->user->is_admin && bytes > 0))
            continue;
        hx_begin_map(reply, NULL);
        hx_put_text(reply, "user", user->name);
        hx_put_int(reply, "host_bytes", bytes);
        hx_end(reply);
    }
    hx_end(reply);
}

void hx_put_holdings(hx_request *request) {
    put_requests(request);
    put_ladders(request);
    put_users(request);
}

/* ---- resident ---- */

static void put_ladder(hx_writer *reply, const hx_replica_set *replica_set) {
    hx_begin_map(reply, NULL);
    hx_put_int(reply, "ladder", replica_set->id);
    hx_put_text(reply, "owner", replica_set->owner->name);
    hx_put_text(reply, "system", replica_set->loaded->hash);
    hx_put_text(reply, "device", hx_replica_set_device(replica_set));
    hx_begin_list(reply, "replicas");
    const hx_replica *replica = NULL;
    TAILQ_FOREACH(replica, &replica_set->replicas, listed)
        hx_put_int(reply, NULL, replica->id);
    hx_end(reply);
    hx_end(reply);
}

static hx_status list_residents(hx_request *request, hx_error *error) {
    const bool lists_all = hx_as_bool(hx_field_of(request, "all"), false);
    if (lists_all && !request->user->is_admin)
        return hx_fail_field(error, HX_FORBIDDEN, "all", "only an admin may list other users' replicas");
    hx_begin_list(&request->reply, "systems");
    const hx_system_hold *hold = NULL;
    TAILQ_FOREACH(hold, &request->user->systems, link)
        hx_put_text(&request->reply, NULL, hold->loaded->hash);
    hx_end(&request->reply);
    hx_begin_list(&request->reply, "ladders");
    const hx_user *user = NULL;
    const hx_replica_set *replica_set = NULL;
    LIST_FOREACH(user, &request->service->users, link)
        if (lists_all || user == request->user)
            TAILQ_FOREACH(replica_set, &user->replica_sets, link)
                put_ladder(&request->reply, replica_set);
    return HX_OK;
}

const hx_handler hx_handle_resident = {.steps = HX_STEPS(HX_LOOP(list_residents))};

/* ---- stop ---- */

static void put_counts(hx_writer *reply, int64_t requests, int64_t ladders) {
    hx_put_int(reply, "requests", requests);
    hx_put_int(reply, "ladders", ladders);
}

static hx_status stop_request(hx_request *request, int64_t serial, hx_error *error) {
    hx_request *found = NULL;
    TAILQ_FOREACH(found, &request->server->in_flight, link)
        if (found->serial == serial)
            break;
    if (!found)
        return hx_fail_field(error, HX_NOT_FOUND, "request", "there is no request %" PRId64 "; it may have ended",
                             serial);
    if (!may_manage(request->user, found->user))
        return hx_fail_field(error, HX_FORBIDDEN, "request", "%" PRId64 " belongs to another user", serial);
    if (!hx_request_can_stop(found))
        return hx_fail_field(error, HX_CONFLICT, "request", "%" PRId64 " is a %s, which is always carried out", serial,
                             hx_request_types[found->op].name);
    hx_log("%s stops request %" PRId64 " of %s", request->user->name, serial, found->user->name);
    put_counts(&request->reply, hx_request_stop(found, request->user), 0);
    return HX_OK;
}

static hx_status stop_user(hx_request *request, const char *name, hx_error *error) {
    if (!request->user->is_admin && strcmp(name, request->user->name) != 0)
        return hx_fail_field(error, HX_FORBIDDEN, "user", "only an admin may stop another user's work");
    hx_user *user = hx_service_find_user(request->service, name);
    if (!user)
        return hx_fail_field(error, HX_NOT_FOUND, "user", "no '%s' has used the server since it started", name);
    int64_t requests = 0;
    int64_t ladders = 0;
    hx_request *listed = NULL;
    TAILQ_FOREACH(listed, &request->server->in_flight, link)
        requests += listed->user == user && hx_request_stop(listed, request->user);
    for (; !TAILQ_EMPTY(&user->replica_sets); ladders++)
        hx_replica_set_withdraw(TAILQ_FIRST(&user->replica_sets));
    hx_user_drop_systems(user, 0);
    hx_log("%s stops %" PRId64 " requests and frees %" PRId64 " ladders of %s", request->user->name, requests, ladders,
           user->name);
    put_counts(&request->reply, requests, ladders);
    return HX_OK;
}

static hx_status stop(hx_request *request, hx_error *error) {
    const hx_value *serial = hx_field_of(request, "request");
    const hx_value *user = hx_field_of(request, "user");
    char name[HX_NAME_BYTES];
    if (!serial == !user)
        return hx_fail(error, HX_BAD_REQUEST, "stop needs either request or user");
    return serial ? stop_request(request, hx_as_int(serial, 0), error)
                  : stop_user(request, hx_copy_text(user, name, sizeof name), error);
}

const hx_handler hx_handle_stop = {.steps = HX_STEPS(HX_LOOP(stop)), .is_logged = true};
