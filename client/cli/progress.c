#include "progress.h"

#include "quantity.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { WIDEST_BAR = 30, NARROWEST_BAR = 5, USUAL_COLUMNS = 80, LINE_BYTES = 512 };

static const double LARGEST_SHOWN = 1e9; /* a larger ΔG or error is no estimate, and would not fit the line */

/* Lines in a log come ever more seldom, so that a run of days does not fill it. */
static const double FIRST_INTERVAL = 5, INTERVAL_GROWTH = 1.2, LONGEST_INTERVAL = 600;

hx_progress hx_progress_begin(void) {
    return (hx_progress){
        .delta_g = NAN, .delta_g_error = NAN, .is_terminal = hx_is_terminal(STDERR_FILENO), .interval = FIRST_INTERVAL};
}

void hx_job_activity(const json_t *job, char *out, size_t capacity) {
    const char *status = hx_json_text(job, "status"), *phase = hx_json_text(job, "phase");
    const char *reason = hx_json_text(job, "reason");
    const bool is_running = strcmp(status, "running") == 0;
    snprintf(out, capacity, "%s%s%s", is_running && *phase ? phase : status, *reason ? ": " : "", reason);
}

bool hx_progress_is_due(const hx_progress *progress, const json_t *job, double now) {
    char activity[sizeof progress->activity];
    hx_job_activity(job, activity, sizeof activity);
    return progress->is_terminal || now >= progress->next_line || strcmp(activity, progress->activity) != 0;
}

static void describe(const hx_progress *progress, const json_t *job, char line[LINE_BYTES]) {
    const double eta = hx_json_real(job, "eta"), speed = hx_json_real(job, "ns_per_day");
    int used = snprintf(line, LINE_BYTES, "%3.0f%% %s", floor(100 * fmax(0, hx_json_real(job, "progress"))),
                        progress->activity);
    if (eta >= 0)
        used += snprintf(line + used, LINE_BYTES - used, ", %s left", hx_duration_text(eta).text);
    if (fabs(progress->delta_g) < LARGEST_SHOWN && progress->delta_g_error < LARGEST_SHOWN)
        used += snprintf(line + used, LINE_BYTES - used, ", ΔG %.2f ± %.2f kJ/mol", progress->delta_g,
                         progress->delta_g_error);
    if (speed > 0)
        snprintf(line + used, LINE_BYTES - used, ", %.*g ns/day", speed < 1e3 ? 3 : 9,
                 speed < 1e3 ? speed : round(speed));
}

static int terminal_columns(void) {
    struct winsize size = {0};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS;
}

/* Cuts UTF-8 text to a number of characters: a line that wraps cannot be overwritten. */
static void cut(char *text, int characters) {
    for (; *text; text++) {
        if ((*text & 0xc0) != 0x80 && characters-- == 0) {
            *text = '\0';
            return;
        }
    }
}

static void draw(const char *words, double share) {
    enum { USUAL_WORDS = 68 }; /* the bar leaves this much room, so that its width does not jump about */
    const int columns = terminal_columns() - 1;
    const int width = (int)fmin(WIDEST_BAR, fmax(NARROWEST_BAR, columns - USUAL_WORDS));
    char bar[WIDEST_BAR + 1] = "";
    for (int i = 0; i < width; i++)
        bar[i] = i + 1 <= share * width ? '#' : '.';
    char *line = hx_format("[%s] %s", bar, words);
    cut(line, columns);
    hx_say_in_place(line);
    free(line);
}

void hx_progress_show(hx_progress *progress, const json_t *job, double now) {
    char line[LINE_BYTES];
    hx_job_activity(job, progress->activity, sizeof progress->activity);
    describe(progress, job, line);
    if (progress->is_terminal) {
        draw(line, hx_json_real(job, "progress"));
        return;
    }
    hx_say("%s", line);
    progress->next_line = now + progress->interval;
    progress->interval = fmin(LONGEST_INTERVAL, INTERVAL_GROWTH * progress->interval);
}

void hx_progress_end(const hx_progress *progress) {
    if (progress->is_terminal)
        hx_say_in_place("");
}
