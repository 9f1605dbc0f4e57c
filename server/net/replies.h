/* Sending replies, which are charged to their user until ZeroMQ has delivered them. */
#ifndef HX_NET_REPLIES_H
#define HX_NET_REPLIES_H

#include "net/server.h"

/* Sends one reply. Takes `data`, which is from malloc. */
void hx_peer_send(hx_peer *peer, bool is_delimited, void *data, size_t size);

/* Whether the user's budget is spent, and their connections together have more unread than one may have. */
bool hx_user_hoards_replies(const hx_user *user, const hx_limits *limits);

#endif
