#include "net/server.h"

#include "base/clock.h"
#include "base/log.h"
#include "net/handlers.h"
#include "net/in_flight.h"
#include "net/peers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 1024 };

/* A host that vanishes without closing its connection is given up after two minutes. */
enum { KEEPALIVE_IDLE_SECONDS = 60, KEEPALIVE_PROBE_SECONDS = 10, KEEPALIVE_PROBES = 6 };

static const double progress_log_seconds = 5;

/* ---- Listening ---- */

static bool authenticate(hx_socket *socket) {
    return hx_keys_answer_zap(&socket->server->keys, socket->zmq);
}

/* Without a handler in place, ZeroMQ would accept any key. */
static hx_status require_curve(hx_server *server, const hx_socket *router, hx_error *error) {
    if (!server->authenticator.zmq) {
        const hx_config *config = server->service->config;
        HX_TRY(hx_keys_open(&server->keys, config->data, config->authorized_keys, error));
        HX_TRY(hx_socket_open(server, &server->authenticator, ZMQ_REP, authenticate, error));
        if (zmq_bind(server->authenticator.zmq, "inproc://zeromq.zap.01") != 0)
            return hx_zmq_failure(error, "cannot start to check keys");
    }
    const int yes = 1;
    if (zmq_setsockopt(router->zmq, ZMQ_ZAP_DOMAIN, "hrexd", strlen("hrexd")) != 0 ||
        zmq_setsockopt(router->zmq, ZMQ_CURVE_SERVER, &yes, sizeof yes) != 0 ||
        zmq_setsockopt(router->zmq, ZMQ_CURVE_SECRETKEY, server->keys.secret, HX_KEY_BYTES) != 0)
        return hx_zmq_failure(error, "tcp needs CURVE");
    hx_socket_set_option(router, ZMQ_TCP_KEEPALIVE, 1);
    hx_socket_set_option(router, ZMQ_TCP_KEEPALIVE_IDLE, KEEPALIVE_IDLE_SECONDS);
    hx_socket_set_option(router, ZMQ_TCP_KEEPALIVE_INTVL, KEEPALIVE_PROBE_SECONDS);
    hx_socket_set_option(router, ZMQ_TCP_KEEPALIVE_CNT, KEEPALIVE_PROBES);
    return HX_OK;
}

/* Binding would replace whatever is at the path. */
static hx_status check_path_is_free(const char *path, hx_error *error) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat file;
    if (strlen(path) >= sizeof address.sun_path)
        return hx_fail(error, HX_BAD_INPUT, "a socket's path has at most %zu bytes", sizeof address.sun_path - 1);
    if (lstat(path, &file) != 0)
        return HX_OK;
    if (!S_ISSOCK(file.st_mode))
        return hx_fail(error, HX_CONFLICT, "a file that is not a socket is in the way");
    memcpy(address.sun_path, path, strlen(path));
    const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const bool is_stale = connect(probe, (struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED;
    close(probe);
    return is_stale ? HX_OK : hx_fail(error, HX_CONFLICT, "another program is listening there");
}

static hx_status bind_ipc(hx_listener *listener, const char *address, mode_t mode, hx_error *error) {
    const char *path = address + strlen("ipc://");
    if (path[0] == '@' || path[0] == '*' || path[0] == '\0')
        return hx_fail(error, HX_BAD_INPUT, "an ipc address must be the path of a file");
    HX_TRY(check_path_is_free(path, error));
    const mode_t mask = umask(~mode & 0777);
    const int bound = zmq_bind(listener->router.zmq, address);
    umask(mask);
    if (bound != 0)
        return hx_zmq_failure(error, "cannot listen");
    listener->socket_path = strdup(path);
    return HX_OK;
}

static hx_status open_listener(hx_server *server, const char *address, hx_error *error) {
    const hx_config *config = server->service->config;
    hx_listener *listener = &server->listeners[server->listener_count++];
    listener->is_tcp = strncmp(address, "tcp://", strlen("tcp://")) == 0;
    if (!listener->is_tcp && strncmp(address, "ipc://", strlen("ipc://")) != 0)
        return hx_fail(error, HX_BAD_INPUT, "an address is ipc://PATH or tcp://INTERFACE:PORT");
    HX_TRY(hx_socket_open(server, &listener->router, ZMQ_ROUTER, hx_listener_read_request, error));
    HX_TRY(hx_socket_open(server, &listener->monitor, ZMQ_PAIR, hx_listener_read_event, error));
    /* Between the limit and twice the limit, a message arrives and can be refused by name. */
    const int64_t most_bytes = 2 * config->limits.message_bytes;
    zmq_setsockopt(listener->router.zmq, ZMQ_MAXMSGSIZE, &most_bytes, sizeof most_bytes);
    hx_socket_set_option(&listener->router, ZMQ_RCVHWM, HX_MESSAGES_PER_TURN);
    hx_socket_set_option(&listener->router, ZMQ_BACKLOG, BACKLOG);
    hx_socket_set_option(&listener->router, ZMQ_IPV6, strchr(address, '[') != NULL);
    char events[32];
    snprintf(events, sizeof events, "inproc://events-%d", server->listener_count);
    if (zmq_socket_monitor(listener->router.zmq, events, ZMQ_EVENT_DISCONNECTED) != 0 ||
        zmq_connect(listener->monitor.zmq, events) != 0)
        return hx_zmq_failure(error, "cannot watch connections");
    if (!listener->is_tcp)
        return bind_ipc(listener, address, config->is_private ? 0700 : (mode_t)config->socket_mode, error);
    HX_TRY(require_curve(server, &listener->router, error));
    return zmq_bind(listener->router.zmq, address) == 0 ? HX_OK : hx_zmq_failure(error, "cannot listen");
}

static void log_address(const hx_listener *listener) {
    char address[256] = "";
    size_t size = sizeof address;
    zmq_getsockopt(listener->router.zmq, ZMQ_LAST_ENDPOINT, address, &size);
    hx_log("listening on %s", address);
}

hx_status hx_server_open(hx_server *server, hx_service *service, uv_loop_t *loop, hx_error *error) {
    *server = (hx_server){.service = service, .context = zmq_ctx_new()};
    TAILQ_INIT(&server->in_flight);
    uv_idle_init(loop, &server->pump);
    uv_timer_init(loop, &server->watch_timer);
    if (!server->context)
        return hx_zmq_failure(error, "cannot start ZeroMQ");
    const hx_words *addresses = &service->config->listen;
    for (int i = 0; i < addresses->count; i++) {
        if (open_listener(server, addresses->items[i], error) != HX_OK)
            return hx_error_prefix(error, "%s", addresses->items[i]);
        log_address(&server->listeners[i]);
    }
    return HX_OK;
}

void hx_server_tick(hx_server *server) {
    hx_peers_sweep(server, false);
    hx_transfers_sweep(server, false);
    if (hx_now() < server->next_progress_log)
        return;
    server->next_progress_log = hx_now() + progress_log_seconds;
    hx_requests_log_progress(server);
}

void hx_server_wind_down(hx_server *server) {
    server->has_stopped_reading = true;
    uv_idle_stop(&server->pump);
    for (int i = 0; i < server->listener_count; i++) {
        uv_poll_stop(&server->listeners[i].router.poll);
        uv_poll_stop(&server->listeners[i].monitor.poll);
    }
    if (server->authenticator.zmq)
        uv_poll_stop(&server->authenticator.poll);
    hx_watches_end(server, HX_EVERY_JOB);
    hx_request *request = NULL;
    TAILQ_FOREACH(request, &server->in_flight, link)
        if (request->op == HX_OP_RESULT)
            hx_request_stop(request, NULL);
}

void hx_server_close(hx_server *server) {
    for (int i = 0; i < server->listener_count; i++) {
        hx_listener *listener = &server->listeners[i];
        if (listener->socket_path)
            unlink(listener->socket_path);
        free(listener->socket_path);
        /* An event with nobody to take it would block ZeroMQ's thread. */
        if (listener->router.zmq)
            zmq_socket_monitor(listener->router.zmq, NULL, 0);
        hx_socket_close(&listener->router);
        hx_socket_close(&listener->monitor);
    }
    hx_socket_close(&server->authenticator);
    while (server->context && zmq_ctx_term(server->context) != 0 && errno == EINTR)
        continue;
    hx_peers_sweep(server, true);
    hx_transfers_sweep(server, true);
    hx_keys_close(&server->keys);
    uv_close((uv_handle_t *)&server->pump, NULL);
    uv_close((uv_handle_t *)&server->watch_timer, NULL);
}
