/* hrex bench: how fast a user's own system steps, against the number of replicas. */
#include "commands.h"
#include "quantity.h"
#include "report.h"
#include "resident.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_REPLICAS = 16, MOST_REPLICAS = 65536, FIRST_STEPS = 10, PROFILE_STEPS = 250 };
static const double SECONDS_TO_WARM = 0.2, SECONDS_TO_MEASURE = 1;

static void add_replicas(const hx_resident *resident, int64_t *replicas, size_t first, size_t count) {
    for (size_t i = first; i < count; i++)
        replicas[i] = hx_resident_add_replica(resident, (int64_t)i);
    if (!hx_has(resident->options, HX_RUN_FLAG(minimize)))
        hx_check(hrex_minimize(hx_client(), replicas + first, count - first));
    hrex_request *request = hrex_request_new(hx_client(), "write_replicas");
    hrex_set_ints(request, "replicas", replicas + first, count - first);
    hrex_set_bool(request, "thermalize", true);
    hrex_set_bool(request, "constrain", true);
    hx_check(hrex_call(request, NULL));
}

static double time_steps(const int64_t *replicas, size_t count, int64_t steps) {
    const double start = hx_now();
    hx_check(hrex_step(hx_client(), replicas, count, steps));
    return hx_now() - start;
}

/* Returns the seconds of one step of all replicas. `steps` is 0 to let the clock decide. */
static double measure(const int64_t *replicas, size_t count, int64_t steps) {
    if (steps > 0) {
        time_steps(replicas, count, steps / 10 + 1);
    } else {
        double seconds = time_steps(replicas, count, steps = FIRST_STEPS);
        do
            seconds = time_steps(replicas, count, steps *= seconds < SECONDS_TO_WARM ? 2 : 1);
        while (seconds < SECONDS_TO_WARM);
        steps = (int64_t)ceil((double)steps * fmax(1, SECONDS_TO_MEASURE / seconds));
    }
    return time_steps(replicas, count, steps) / (double)steps;
}

static int64_t bytes_in_use(const char *name) {
    json_t *status = hx_reply_to_json(hx_ask(hrex_request_new(hx_client(), "status")));
    int64_t bytes = 0;
    size_t i = 0;
    const json_t *device = NULL;
    json_array_foreach(json_object_get(status, "devices"), i, device) {
        if (strcmp(hx_json_text(device, "device"), name) == 0)
            bytes += hx_json_int(device, "bytes_in_use");
    }
    json_decref(status);
    return bytes;
}

/* Where the time of a step goes; null on a device that cannot say. */
static json_t *profile(const int64_t *replicas, size_t count, int64_t steps) {
    hrex_request *request = hrex_request_new(hx_client(), "profile");
    hrex_set_ints(request, "replicas", replicas, count);
    hrex_set_int(request, "steps", steps > 0 && steps < PROFILE_STEPS ? steps : PROFILE_STEPS);
    hrex_value *reply = NULL;
    const hrex_status status = hrex_call(request, &reply);
    if (status == HREX_UNSUPPORTED)
        return json_null();
    hx_check(status);
    json_t *found = hx_reply_to_json(reply);
    json_t *kept =
        json_pack("{s:O?,s:O?,s:O?,s:O?}", "microseconds", json_object_get(found, "microseconds"), "pairs_evaluated",
                  json_object_get(found, "pairs_evaluated"), "pairs_inside", json_object_get(found, "pairs_inside"),
                  "list_builds", json_object_get(found, "list_builds"));
    json_decref(found);
    return kept;
}

static void print_profile(json_t *found) {
    if (json_is_null(found))
        return;
    puts("\nµs/replica-step in the last row, with the phases timed one after another:");
    const char *phase = NULL;
    const json_t *microseconds = NULL;
    json_object_foreach(json_object_get(found, "microseconds"), phase, microseconds) {
        if (json_number_value(microseconds) > 0)
            printf("  %-22s %10.3f\n", phase, json_number_value(microseconds));
    }
    const double pairs = hx_json_real(found, "pairs_evaluated");
    if (pairs > 0)
        printf("%.0f pairs evaluated, %.0f%% of them inside the cutoff; %.3g list builds a replica-step\n", pairs,
               100 * hx_json_real(found, "pairs_inside") / pairs, hx_json_real(found, "list_builds"));
}

void hx_command_bench(const hx_options *options) {
    const bool json = hx_has(options, HX_FLAG_JSON);
    const size_t most = hx_has(options, HX_RUN_FLAG(replicas))
                            ? hx_parse_integer("--replicas", options->text[HX_RUN_FLAG(replicas)], 1, MOST_REPLICAS)
                            : DEFAULT_REPLICAS;
    const double timestep = hx_has(options, HX_RUN_FLAG(timestep)) ? options->real[HX_RUN_FLAG(timestep)]
                                                                   : hx_run_options_default().timestep;
    const double asked = fmin(fmax(1, round(options->real[HX_RUN_FLAG(time)] / timestep)), INT32_MAX);
    const int64_t steps = hx_has(options, HX_RUN_FLAG(time)) ? (int64_t)asked : 0;
    hx_resident resident = hx_resident_open(options);
    int64_t *replicas = hx_must_allocate(calloc(most, sizeof *replicas));
    json_t *rows = json_array();
    for (size_t had = 0, count = 1; had < most; had = count, count = 2 * count < most ? 2 * count : most) {
        add_replicas(&resident, replicas, had, count);
        const double seconds = measure(replicas, count, steps);
        const double microseconds = 1e6 * seconds / (double)count, ns_per_day = 86400e3 * timestep / microseconds;
        const int64_t bytes = bytes_in_use(hx_json_text(resident.ladder, "device"));
        json_array_append_new(rows, json_pack("{s:I,s:f,s:f,s:I}", "replicas", (json_int_t)count, "ns_per_day",
                                              ns_per_day, "microseconds_per_replica_step", microseconds, "device_bytes",
                                              (json_int_t)bytes));
        if (!json && had == 0)
            puts("replicas  ns/day in all  µs/replica-step     memory");
        if (!json)
            printf("%8zu %14.1f %16.3f %10s\n", count, ns_per_day, microseconds, hx_bytes_text((double)bytes).text);
        fflush(stdout);
    }
    json_t *result = hx_resident_describe(&resident);
    json_object_set_new(result, "rows", rows);
    json_object_set_new(result, "profile", profile(replicas, most, steps));
    if (json)
        hx_print_json(json_incref(result));
    else
        print_profile(json_object_get(result, "profile"));
    json_decref(result);
    free(replicas);
    hx_resident_close(&resident);
}
