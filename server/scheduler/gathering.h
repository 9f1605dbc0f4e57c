/* Clients that step one System share launches only if their steps start together. So steps wait a moment for the
 * clients that were answered lately.
 *
 * A client that does not come in time is still expected the next few times. It may be waiting for the very clients
 * whose steps it missed, to exchange with them; to forget it then would split the batch in every later round too. */
#ifndef HX_SCHEDULER_GATHERING_H
#define HX_SCHEDULER_GATHERING_H

#include <stdbool.h>
#include <stdint.h>

/* A client whose steps were answered lately, and that is likely to ask for more. */
typedef struct {
    const void *client;
    int32_t replicas; /* that it has not asked to step again */
    int32_t misses;   /* times that it was waited for in vain */
} hx_expected_client;

enum { HX_MOST_EXPECTED_CLIENTS = 256 };

typedef struct {
    int count;
    hx_expected_client clients[HX_MOST_EXPECTED_CLIENTS];
    double last_traffic;
    bool is_over; /* the wait that followed last_traffic has timed out */
} hx_gathering;

void hx_gathering_note_answer(hx_gathering *gathering, const void *client, int32_t replicas);
void hx_gathering_note_arrival(hx_gathering *gathering, const void *client, int32_t replicas);

/* Until when steps that will take this long should wait for other clients; 0: they may go. */
double hx_gathering_end(hx_gathering *gathering, double step_seconds);

#endif
