/* Takes a request through its handler's steps, on the threads that they name, and sends the reply. */
#ifndef HX_NET_DISPATCH_H
#define HX_NET_DISPATCH_H

#include "net/request.h"

/* Starts a request, and takes its frame. If `refusal` is an error, that is the reply. */
void hx_request_start(hx_server *server, hx_peer *peer, bool is_delimited, zmq_msg_t *frame, const hx_error *refusal);

#endif
