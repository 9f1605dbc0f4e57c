#include "scheduler/gathering.h"

#include "base/clock.h"

#include <math.h>
#include <stddef.h>

/* Steps wait for this part of their own length, at most, after the last client came or went. */
static const double gathering_part = 0.2;
static const double longest_gathering_seconds = 0.005;
enum { MOST_MISSES = 4 };

static hx_expected_client *find(hx_gathering *gathering, const void *client) {
    for (hx_expected_client *expected = gathering->clients; expected < gathering->clients + gathering->count;
         expected++)
        if (expected->client == client)
            return expected;
    return NULL;
}

static void forget(hx_gathering *gathering, hx_expected_client *expected) {
    *expected = gathering->clients[--gathering->count];
}

static void note_traffic(hx_gathering *gathering) {
    gathering->last_traffic = hx_now();
    gathering->is_over = false;
}

void hx_gathering_note_answer(hx_gathering *gathering, const void *client, int32_t replicas) {
    hx_expected_client *expected = find(gathering, client);
    if (expected)
        *expected = (hx_expected_client){client, expected->replicas + replicas, 0};
    else if (gathering->count < HX_MOST_EXPECTED_CLIENTS)
        gathering->clients[gathering->count++] = (hx_expected_client){client, replicas, 0};
    note_traffic(gathering);
}

void hx_gathering_note_arrival(hx_gathering *gathering, const void *client, int32_t replicas) {
    hx_expected_client *expected = find(gathering, client);
    if (expected && (expected->replicas -= replicas) <= 0)
        forget(gathering, expected);
    note_traffic(gathering);
}

double hx_gathering_end(hx_gathering *gathering, double step_seconds) {
    if (gathering->count == 0 || gathering->is_over)
        return 0;
    const double end = gathering->last_traffic + fmin(longest_gathering_seconds, gathering_part * step_seconds);
    if (hx_now() < end)
        return end;
    gathering->is_over = true;
    for (int i = gathering->count - 1; i >= 0; i--)
        if (++gathering->clients[i].misses == MOST_MISSES)
            forget(gathering, &gathering->clients[i]);
    return 0;
}
