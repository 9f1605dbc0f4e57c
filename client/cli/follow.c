#include "follow.h"

#include "output.h"
#include "progress.h"
#include "quantity.h"
#include "report.h"
#include "session.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double KJ_PER_KCAL = 4.184;
static const double SECONDS_BETWEEN_LOOKS = 0.25;

/* The server solves MBAR for each running estimate, so waiting for those takes at most this share of the time. */
static const double ESTIMATE_SHARE = 0.03;

bool hx_job_is(const json_t *job, const char *status) {
    return strcmp(hx_json_text(job, "status"), status) == 0;
}

static json_t *fetch_result_without_estimate(int64_t job) {
    hrex_value *reply = NULL;
    hrex_request *request = NULL;
    do {
        request = hx_job_request("result", job);
        hrex_set_bool(request, "estimate", false);
    } while (hx_must_repeat(hrex_call(request, &reply)));
    return hx_reply_to_json(reply);
}

/* An estimate that does not fit the server's memory must not keep users from their samples. */
static json_t *fetch_result(int64_t job) {
    hrex_value *reply = NULL;
    hrex_status status = HREX_OK;
    do {
        status = hrex_call(hx_job_request("result", job), &reply);
    } while (status != HREX_LIMIT_EXCEEDED && status != HREX_OUT_OF_MEMORY && hx_must_repeat(status));
    if (status == HREX_OK)
        return hx_reply_to_json(reply);
    json_t *warning = json_sprintf("there is no estimate of the free energies: %s", hrex_error(hx_client()));
    json_t *result = fetch_result_without_estimate(job);
    json_array_append_new(json_object_get(result, "warnings"), warning);
    return result;
}

json_t *hx_job_watch(int64_t job, double timeout) {
    hrex_value *reply = NULL;
    hrex_request *request = NULL;
    do {
        request = hx_job_request("watch", job);
        hrex_set_real(request, "timeout", timeout);
    } while (hx_must_repeat(hrex_call(request, &reply)));
    return hx_reply_to_json(reply);
}

/* ---- The result ---- */

static void print_number(double value, int width, int decimals) {
    if (isnan(value))
        printf(" %*s", width, "-");
    else
        printf(" %*.*f", width, decimals, value);
}

static double item_of(const json_t *result, const char *list, size_t index) {
    return hx_json_number(json_array_get(json_object_get(result, list), index));
}

static void print_states(const json_t *result) {
    const bool reduced = !json_is_array(json_object_get(result, "free_energies"));
    printf("state %14s %9s  swaps with next\n", reduced ? "G/kT" : "G (kJ/mol)", "error");
    const size_t count = json_array_size(json_object_get(result, "states"));
    for (size_t state = 0; state < count; state++) {
        printf("%5zu", state);
        print_number(item_of(result, reduced ? "reduced_free_energies" : "free_energies", state), 14, 3);
        print_number(item_of(result, reduced ? "reduced_free_energy_errors" : "free_energy_errors", state), 9, 3);
        const double acceptance = item_of(result, "acceptance", state);
        if (!isnan(acceptance))
            printf("  %3.0f%%", 100 * acceptance);
        putchar('\n');
    }
    putchar('\n');
}

/* Such as "300 K", or "300 to 400 K". */
static hx_short_text range_text(const json_t *states, const char *key, const char *unit) {
    double least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < json_array_size(states); i++) {
        least = fmin(least, hx_json_real(json_array_get(states, i), key));
        most = fmax(most, hx_json_real(json_array_get(states, i), key));
    }
    hx_short_text range;
    if (least == most)
        snprintf(range.text, sizeof range.text, "%g %s", least, unit);
    else
        snprintf(range.text, sizeof range.text, "%g to %g %s", least, most, unit);
    return range;
}

hx_conditions hx_conditions_text(const json_t *states) {
    const bool has_barostat = !isnan(hx_json_real(json_array_get(states, 0), "pressure"));
    hx_conditions conditions;
    snprintf(conditions.text, sizeof conditions.text, "Temperature: %s; pressure: %s",
             range_text(states, "temperature", "K").text,
             has_barostat ? range_text(states, "pressure", "bar").text : "none (no barostat)");
    return conditions;
}

static void print_moves(const json_t *moves) {
    const double local_moves = hx_json_real(moves, "local_moves"), proposed = hx_json_real(moves, "water_proposed");
    if (local_moves > 0)
        printf("Local MD: %.0f moves, with %.0f free atoms on average\n", local_moves,
               hx_json_real(moves, "local_free_atoms") / local_moves);
    if (proposed > 0)
        printf("Water exchange: %.0f of %.0f proposals accepted, with %.2f waters in the sphere on average\n",
               hx_json_real(moves, "water_accepted"), proposed,
               hx_json_real(moves, "water_inside") / hx_json_real(moves, "water_chains"));
    if (hx_json_real(moves, "flips_proposed") > 0)
        printf("Flips of rings: %.0f of %.0f accepted\n", hx_json_real(moves, "flips_accepted"),
               hx_json_real(moves, "flips_proposed"));
}

static void print_switches(const json_t *result) {
    const json_t *switches = json_object_get(result, "switches");
    if (hx_json_int(switches, "used") > 0)
        printf("Switches: %" PRId64 " of %s each way, with a mean work of %.2f kJ/mol forward and %.2f in reverse\n",
               hx_json_int(switches, "used"), hx_time_text(hx_json_real(result, "switch_time")).text,
               item_of(switches, "mean_work", 0), item_of(switches, "mean_work", 1));
}

static void print_motions(const json_t *motions) {
    size_t i = 0;
    const json_t *motion = NULL;
    json_array_foreach(motions, i, motion) {
        const double barrier = hx_json_real(motion, "barrier");
        char *text = hx_format("%.0f-%.0f-%.0f-%.0f", item_of(motion, "atoms", 0), item_of(motion, "atoms", 1),
                               item_of(motion, "atoms", 2), item_of(motion, "atoms", 3));
        hx_print("Slow %s %s: a barrier of %.0f kJ/mol, crossed %" PRId64 " times%s", hx_json_text(motion, "kind"),
                 text, barrier, hx_json_int(motion, "transitions"),
                 json_is_false(json_object_get(motion, "converged")) ? "; not converged" : "");
        free(text);
    }
}

static void print_what_the_estimate_rests_on(const json_t *result) {
    const size_t repeats = json_array_size(json_object_get(result, "repeat_delta_g"));
    for (size_t i = 0; i < repeats; i++) {
        fputs(i == 0 ? "Each repeat alone:" : ",", stdout);
        print_number(item_of(result, "repeat_delta_g", i), 0, 2);
    }
    if (repeats > 0)
        puts(" kJ/mol");
    const double dropped = hx_json_real(result, "dropped_samples") * hx_json_real(result, "exchange_every");
    if (dropped > 0)
        printf("The estimate leaves out the first %s of the samples, as equilibration\n", hx_time_text(dropped).text);
}

static void print_summary(const json_t *result) {
    const int64_t samples = hx_json_int(result, "samples");
    const bool has_ladder = hx_json_int(result, "state_count") > 1;
    if (has_ladder && json_is_array(json_object_get(result, "reduced_free_energies")) &&
        !json_object_get(result, "switch_time"))
        print_states(result);
    puts(hx_conditions_text(json_object_get(result, "states")).text);
    const json_t *notes = json_object_get(result, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        hx_print("Note: %s", json_string_value(json_array_get(notes, i)));
    printf("Job %" PRId64 " is %s: %" PRId64 " samples, %s a replica", hx_json_int(result, "job"),
           hx_json_text(result, "status"), samples,
           hx_time_text((double)samples * hx_json_real(result, "exchange_every")).text);
    if (hx_json_real(result, "ns_per_day") > 0)
        printf(", %.1f ns/day in all", hx_json_real(result, "ns_per_day"));
    printf(", seed %" PRId64 "\n", hx_json_int(result, "seed"));
    const json_t *gap = json_object_get(result, "image_gap");
    if (json_is_object(gap))
        printf("Gap between the solute's images: %.2f nm on average, and at least %.2f nm\n", hx_json_real(gap, "mean"),
               hx_json_real(gap, "least"));
    print_moves(json_object_get(result, "moves"));
    print_switches(result);
    print_motions(json_object_get(result, "motions"));
    print_what_the_estimate_rests_on(result);
    const double delta = hx_json_real(result, "delta_g"), error = hx_json_real(result, "delta_g_error");
    if (has_ladder && !isnan(delta) && !isnan(error))
        printf("ΔG = %.2f ± %.2f kJ/mol (%.2f ± %.2f kcal/mol)\n", delta, error, delta / KJ_PER_KCAL,
               error / KJ_PER_KCAL);
    else if (has_ladder && !isnan(delta))
        printf("ΔG = %.2f kJ/mol, but the samples do not determine its error\n", delta);
}

static void say_warnings(const json_t *result) {
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach(json_object_get(result, "warnings"), i, item) {
        hx_say("warning: %s", json_string_value(item));
    }
}

void hx_present(const hx_options *options, int64_t job) {
    json_t *result = hx_has(options, HX_FLAG_NO_ESTIMATE) ? fetch_result_without_estimate(job) : fetch_result(job);
    if (hx_has(options, HX_FLAG_OUT))
        hx_results_save(options, result);
    say_warnings(result);
    if (hx_has(options, HX_FLAG_JSON))
        hx_print_json(json_incref(result));
    else
        print_summary(result);
    json_decref(result);
}

/* ---- Following ---- */

typedef struct {
    hx_progress display;
    int64_t samples; /* that the estimate on display rests on */
    double due;
    bool has_warned_of_gap;
} follower;

/* At once, since the rest of the run may be wasted. */
static void warn_of_image_gap(follower *self, const json_t *job) {
    const char *warning = json_string_value(json_object_get(json_object_get(job, "image_gap"), "warning"));
    if (!warning || self->has_warned_of_gap)
        return;
    self->has_warned_of_gap = true;
    hx_progress_end(&self->display);
    hx_say("warning: %s", warning);
}

static void refresh_estimate(follower *self, const json_t *job) {
    const double start = hx_now();
    if (hx_json_int(job, "state_count") < 2 || hx_json_int(job, "samples") <= self->samples || start < self->due)
        return;
    json_t *result = fetch_result(hx_json_int(job, "job"));
    self->samples = hx_json_int(result, "samples");
    self->display.delta_g = hx_json_real(result, "delta_g");
    self->display.delta_g_error = hx_json_real(result, "delta_g_error");
    self->due = start + (hx_now() - start) / ESTIMATE_SHARE;
    json_decref(result);
}

/* A private daemon has one device, so a job that is bound to another would wait for ever. */
static bool needs_other_device(const json_t *job) {
    return hx_session_is_private() && strcmp(hx_json_text(job, "reason_field"), "device") == 0;
}

static void move_to_device_of(const hx_options *options, const json_t *job) {
    const char *device = hx_json_text(job, "device");
    if (hx_has(options, HX_FLAG_DEVICE))
        hx_die("no_device", "job %" PRId64 " cannot go on with --device %s, since it began on %s: leave that out",
               hx_json_int(job, "job"), options->text[HX_FLAG_DEVICE], device);
    hx_session_move_to(device);
    hrex_reply_free(hx_ask(hx_job_request("resume", hx_json_int(job, "job"))));
}

static json_t *await_end(const hx_options *options, int64_t id) {
    follower self = {.display = hx_progress_begin()};
    bool named_device = false;
    for (bool is_first = true;; is_first = false) {
        json_t *job = hx_job_watch(id, is_first ? 0 : SECONDS_BETWEEN_LOOKS);
        named_device = named_device || hx_say_device(job);
        if (hx_job_is(job, "done") || hx_job_is(job, "failed") || hx_job_is(job, "cancelled")) {
            hx_progress_end(&self.display);
            return job;
        }
        warn_of_image_gap(&self, job);
        if (is_first && hx_session_is_private() && hx_job_is(job, "paused")) /* as that daemon starts every job */
            hrex_reply_free(hx_ask(hx_job_request("resume", id)));
        if (needs_other_device(job)) {
            move_to_device_of(options, job);
        } else if (hx_progress_is_due(&self.display, job, hx_now())) {
            refresh_estimate(&self, job);
            hx_progress_show(&self.display, job, hx_now());
        }
        json_decref(job);
    }
}

static _Noreturn void die_with_job(const hx_options *options, const json_t *job) {
    const int64_t id = hx_json_int(job, "job");
    if (hx_has(options, HX_FLAG_OUT) && hx_json_int(job, "samples") > 0) {
        json_t *result = fetch_result(id);
        hx_results_save(options, result);
        json_decref(result);
    }
    if (hx_job_is(job, "cancelled"))
        hx_die("cancelled", "job %" PRId64 " was cancelled", id);
    const json_t *error = json_object_get(job, "error");
    const char *code = hx_json_text(error, "code");
    if (strcmp(code, "box_too_small") == 0) /* it was wide enough at the start, so the input was not at fault */
        hx_report_blame_run();
    hx_die(code, "job %" PRId64 " failed: %s", id, hx_json_text(error, "message"));
}

void hx_follow(const hx_options *options, int64_t job, bool own) {
    hx_session_hold_job(job, own);
    json_t *ended = await_end(options, job);
    hx_session_hold_job(job, false);
    if (!hx_job_is(ended, "done"))
        die_with_job(options, ended);
    json_decref(ended);
    hx_present(options, job);
}
