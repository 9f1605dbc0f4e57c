#include "net/socket.h"

#include "base/clock.h"
#include "net/server.h"

#include <errno.h>
#include <sched.h>

enum { LINGER_MILLISECONDS = 300 };

static const double awake_seconds = 200e-6;

/* Says whether more may be waiting. */
static bool read_some(hx_socket *socket) {
    for (int i = 0; socket->may_have_input && i < HX_MESSAGES_PER_TURN; i++)
        socket->may_have_input = !socket->server->has_stopped_reading && socket->read_one(socket);
    return socket->may_have_input;
}

static void pump(uv_idle_t *idle) {
    hx_server *server = HX_CONTAINER(idle, hx_server, pump);
    hx_completion_queue_drain(&server->service->completions);
    bool has_more = read_some(&server->authenticator);
    for (int i = 0; i < server->listener_count; i++) {
        has_more |= read_some(&server->listeners[i].monitor);
        has_more |= read_some(&server->listeners[i].router);
    }
    if (has_more)
        return;
    if (hx_now() < server->spin_until)
        sched_yield();
    else
        uv_idle_stop(idle);
}

void hx_socket_check(hx_socket *socket) {
    socket->may_have_input = true;
    if (!socket->server->has_stopped_reading)
        uv_idle_start(&socket->server->pump, pump);
}

void hx_server_stay_awake(hx_server *server) {
    server->spin_until = hx_now() + awake_seconds;
    if (!server->has_stopped_reading)
        uv_idle_start(&server->pump, pump);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    (void)status;
    (void)events;
    hx_socket *socket = HX_CONTAINER(poll, hx_socket, poll);
    hx_socket_check(socket);
    read_some(socket);
}

hx_status hx_zmq_failure(hx_error *error, const char *what) {
    return hx_fail_field(error, errno == EINVAL ? HX_BAD_INPUT : HX_INTERNAL, what, "%s", zmq_strerror(errno));
}

void hx_socket_set_option(const hx_socket *socket, int option, int value) {
    zmq_setsockopt(socket->zmq, option, &value, sizeof value);
}

hx_status hx_socket_open(hx_server *server, hx_socket *socket, int type, bool (*read_one)(hx_socket *),
                         hx_error *error) {
    *socket = (hx_socket){.server = server, .read_one = read_one, .zmq = zmq_socket(server->context, type)};
    int descriptor = -1;
    size_t size = sizeof descriptor;
    if (!socket->zmq || zmq_getsockopt(socket->zmq, ZMQ_FD, &descriptor, &size) != 0 ||
        uv_poll_init(server->pump.loop, &socket->poll, descriptor) != 0)
        return hx_zmq_failure(error, "cannot open a socket");
    hx_socket_set_option(socket, ZMQ_LINGER, type == ZMQ_ROUTER ? LINGER_MILLISECONDS : 0);
    /* Replies are limited in bytes instead, and a lost event would leave a connection counted. */
    hx_socket_set_option(socket, type == ZMQ_ROUTER ? ZMQ_SNDHWM : ZMQ_RCVHWM, 0);
    uv_poll_start(&socket->poll, UV_READABLE, on_readable);
    hx_socket_check(socket);
    return HX_OK;
}

void hx_socket_close(hx_socket *socket) {
    if (socket->poll.loop)
        uv_close((uv_handle_t *)&socket->poll, NULL);
    if (socket->zmq)
        zmq_close(socket->zmq);
}
