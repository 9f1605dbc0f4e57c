/* The reply to choose_ladder: the ladder so far, in the fields that define_states and submit take. */
#ifndef HX_NET_LADDER_REPLY_H
#define HX_NET_LADDER_REPLY_H

#include "net/request.h"
#include "sampling/samplers/ladder_search.h"

/* The search has been concluded. A parameter gets no column if it always has the value that `frame`, which may be
 * NULL, or else the System gives it. */
hx_status hx_put_ladder_search(hx_request *request, const hx_ladder_search *search, const hx_frame *frame,
                               hx_error *error);

#endif
