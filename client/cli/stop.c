/* hrex stop: ends what holds a device and is not a job. */
#include "commands.h"
#include "quantity.h"
#include "report.h"
#include "session.h"

#include <inttypes.h>

static json_t *free_ladder(int64_t ladder) {
    hrex_request *request = hrex_request_new(hx_client(), "free_states");
    hrex_set_int(request, "ladder", ladder);
    hrex_reply_free(hx_ask(request));
    return json_pack("{s:i}", "ladders", 1);
}

static json_t *stop_requests(const hx_options *options) {
    hrex_request *request = hrex_request_new(hx_client(), "stop");
    hx_options_send(options, HX_FLAGS(HX_FLAG_REQUEST, HX_FLAG_USER), request);
    return hx_reply_to_json(hx_ask(request));
}

void hx_command_stop(const hx_options *options) {
    const bool is_ladder = hx_has(options, HX_FLAG_LADDER);
    if (is_ladder + hx_has(options, HX_FLAG_REQUEST) + hx_has(options, HX_FLAG_USER) != 1)
        hx_die_bad_input("stop needs one of --request N, --ladder N and --user NAME; hrex status lists them");
    const int64_t ladder =
        is_ladder ? (int64_t)hx_parse_integer("--ladder", options->text[HX_FLAG_LADDER], 0, INT64_MAX) : -1;
    if (!hx_server_address(options))
        hx_die("not_found", "there is no server to stop anything on: give --server ADDRESS");
    hx_session_begin(options);
    json_t *counts = is_ladder ? free_ladder(ladder) : stop_requests(options);
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_incref(counts));
    else if (is_ladder)
        printf("Ladder %" PRId64 " is freed.\n", ladder);
    else
        printf("Requests stopped: %" PRId64 ". Ladders freed: %" PRId64 ".\n", hx_json_int(counts, "requests"),
               hx_json_int(counts, "ladders"));
    json_decref(counts);
}
