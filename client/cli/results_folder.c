#include "results_folder.h"

#include "files.h"
#include "formats.h"
#include "ownership.h"
#include "report.h"
#include "staging.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char REPORT_FILE[] = "report.html";
static const char OWN_CHECKSUM[] = "own_checksum";

static char *path_of(const hx_options *options, const char *name) {
    return hx_format("%s/%s", options->text[HX_FLAG_OUT], name);
}

/* ---- Names and kinds of files ---- */

static char *numbered_name(const char *followed, size_t index, size_t count, const char *extension) {
    const int digits = snprintf(NULL, 0, "%zu", count - 1);
    return hx_format("%s-%0*zu.%s", followed, digits > 2 ? digits : 2, index, extension);
}

/* The first repeat's files have the names of a run without repeats. */
static char *track_name(const json_t *job, bool by_replica, size_t track, const char *extension) {
    const size_t state_count = hx_json_int(job, "state_count");
    if (by_replica || state_count <= 1)
        return numbered_name("replica", track, hx_json_int(job, "replicas"), extension);
    char followed[48] = "state";
    if (track >= state_count)
        snprintf(followed, sizeof followed, "repeat-%zu-state", track / state_count);
    return numbered_name(followed, track % state_count, state_count, extension);
}

char *hx_trajectory_name(const hx_options *options, const json_t *job, size_t track) {
    const char *by = options->text[HX_FLAG_FRAMES_BY];
    return track_name(job, by && strcmp(by, "replica") == 0, track, "dcd");
}

char *hx_last_frame_name(const json_t *job, size_t track) {
    return track_name(job, false, track, "xml");
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_samples_table(const char *start, size_t size) {
    (void)size;
    return starts_with(start, HX_SAMPLES_HEADER "\n") || starts_with(start, HX_SAMPLES_HEADER "\t");
}

static bool is_paths_table(const char *start, size_t size) {
    (void)size;
    return starts_with(start, "time\treplica_0");
}

static bool is_work_table(const char *start, size_t size) {
    (void)size;
    return starts_with(start, HX_WORK_HEADER);
}

/* As `python -m hrex report` writes it. */
static bool is_report(const char *start, size_t size) {
    (void)size;
    return starts_with(start, "<!DOCTYPE html>") &&
           strstr(start, "<style>\nbody { font: 15px/1.45 system-ui, sans-serif; color: #1c2430;");
}

static const char DIGITS[] = "0123456789";

/* Turns "repeat-1-state-03.dcd" into "state-03.dcd", and leaves other names alone. */
static const char *without_repeat(const char *name) {
    if (!starts_with(name, "repeat-"))
        return name;
    const char *number = name + strlen("repeat-"), *rest = number + strspn(number, DIGITS);
    return rest > number && starts_with(rest, "-state-") ? rest + 1 : name;
}

/* The recogniser for files of this name; NULL if a job has no such file, or for result.json. */
static hx_recogniser *recogniser_of(const char *name) {
    if (strcmp(name, HX_ENERGIES_FILE) == 0)
        return hx_npy_is_ours;
    if (strcmp(name, HX_SAMPLES_FILE) == 0)
        return is_samples_table;
    if (strcmp(name, HX_PATHS_FILE) == 0)
        return is_paths_table;
    if (strcmp(name, HX_WORK_FILE) == 0)
        return is_work_table;
    name = without_repeat(name);
    if (!starts_with(name, "state-") && !starts_with(name, "replica-"))
        return NULL;
    const char *number = strchr(name, '-') + 1, *extension = number + strspn(number, DIGITS);
    if (extension - number < 2)
        return NULL;
    if (strcmp(extension, ".dcd") == 0)
        return hx_dcd_is_ours;
    return strcmp(extension, ".xml") == 0 ? hx_state_xml_is_ours : NULL;
}

/* ---- What the folder holds ---- */

static bool lists(const json_t *result, const char *name) {
    const json_t *files = json_object_get(result, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        if (json_is_string(json_array_get(files, i)) && strcmp(json_string_value(json_array_get(files, i)), name) == 0)
            return true;
    return false;
}

/* The checksum covers all of a result but own_checksum, whatever the layout and the order of the keys. */
static hx_checksum checksum_of_result(const json_t *result) {
    json_t *rest = hx_must_allocate(json_copy((json_t *)result));
    json_object_del(rest, OWN_CHECKSUM);
    char *text = hx_must_allocate(json_dumps(rest, JSON_COMPACT | JSON_SORT_KEYS));
    const hx_checksum checksum = hx_checksum_of_text(text);
    free(text);
    json_decref(rest);
    return checksum;
}

/* Earlier releases recorded no checksum. */
static bool is_unchanged(const json_t *result) {
    return !json_object_get(result, OWN_CHECKSUM) ||
           strcmp(hx_json_text(result, OWN_CHECKSUM), checksum_of_result(result).text) == 0;
}

/* The folder's result.json, or NULL unless hrex wrote it. */
static json_t *load_result(const hx_options *options) {
    char *path = path_of(options, HX_RESULT_FILE);
    struct stat about;
    json_t *result =
        lstat(path, &about) == 0 && S_ISREG(about.st_mode) ? json_load_file(path, JSON_ALLOW_NUL, NULL) : NULL;
    free(path);
    static const char *const numbers[] = {"job", "submitted", "state_count", "steps_per_iteration"};
    bool is_ours = lists(result, HX_RESULT_FILE);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        is_ours = is_ours && json_is_number(json_object_get(result, numbers[i]));
    if (is_ours)
        return result;
    json_decref(result);
    return NULL;
}

typedef struct {
    json_t *result; /* NULL unless hrex wrote it */
    json_t *ours;   /* a set, with the names of the files that hrex wrote as its keys */
} survey;

static bool is_ours(const hx_options *options, const char *name, const char *recorded, hx_recogniser *recognise) {
    char *path = path_of(options, name);
    const bool found = hx_is_ours(path, recorded, recognise);
    free(path);
    return found;
}

static bool is_result_file(const hx_options *options, const json_t *result, const char *name) {
    if (strcmp(name, HX_RESULT_FILE) == 0)
        return result && is_unchanged(result);
    if (strcmp(name, REPORT_FILE) == 0)
        return is_ours(options, name, NULL, is_report);
    hx_recogniser *recognise = recogniser_of(name);
    const json_t *checksums = json_object_get(result, "checksums");
    if (!recognise)
        return false;
    if (checksums)
        return json_object_get(checksums, name) && is_ours(options, name, hx_json_text(checksums, name), NULL);
    /* Earlier releases recorded no checksums, and a download of theirs that was cut off left no result.json. */
    const bool is_expected = result ? lists(result, name) : is_ours(options, HX_ENERGIES_FILE, NULL, hx_npy_is_ours);
    return is_expected && is_ours(options, name, NULL, recognise);
}

static survey survey_folder(const hx_options *options) {
    survey found = {.result = load_result(options), .ours = json_object()};
    DIR *folder = opendir(options->text[HX_FLAG_OUT]);
    if (!folder)
        hx_die_bad_input("cannot read the folder %s: %s", options->text[HX_FLAG_OUT], strerror(errno));
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        if (!is_result_file(options, found.result, entry->d_name))
            continue;
        char *path = path_of(options, entry->d_name);
        hx_refuse_input(options, path);
        free(path);
        json_object_set_new(found.ours, entry->d_name, json_true());
    }
    closedir(folder);
    return found;
}

static void close_survey(survey *found) {
    json_decref(found->result);
    json_decref(found->ours);
}

/* Refuses a file of this name that hrex may not replace. An empty one joins those that it may. */
static void claim(const hx_options *options, survey *found, const char *name) {
    if (json_object_get(found->ours, name))
        return;
    char *path = path_of(options, name);
    hx_refuse_input(options, path);
    hx_refuse_foreign(path);
    struct stat about;
    if (lstat(path, &about) == 0)
        json_object_set_new(found->ours, name, json_true());
    free(path);
}

static bool agree_on(const json_t *one, const json_t *other, const char *key) {
    return json_equal(json_object_get(one, key), json_object_get(other, key));
}

static bool is_same_job(const json_t *one, const json_t *other) {
    return agree_on(one, other, "job") && agree_on(one, other, "submitted");
}

bool hx_results_are_of(const hx_options *options, const json_t *job) {
    json_t *result = load_result(options);
    const bool found = is_same_job(result, job);
    json_decref(result);
    return found;
}

/* ---- Replacing it ---- */

static bool may_have_frames(const hx_options *options, const json_t *job) {
    if (json_object_get(job, "frames_every"))
        return hx_json_real(job, "frames_every") > 0;
    return !hx_has(options, HX_RUN_FLAG(frames_every)) || options->real[HX_RUN_FLAG(frames_every)] > 0;
}

void hx_results_check(const hx_options *options, const json_t *job) {
    hx_folder_make(options->text[HX_FLAG_OUT]);
    hx_staging_begin(options->text[HX_FLAG_OUT]);
    survey found = survey_folder(options);
    static const char *const names[] = {HX_RESULT_FILE, HX_ENERGIES_FILE, HX_SAMPLES_FILE, HX_PATHS_FILE};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        claim(options, &found, names[i]);
    if (json_object_get(job, "switch_time") || hx_has(options, HX_RUN_FLAG(switch_time)))
        claim(options, &found, HX_WORK_FILE);
    for (size_t track = 0; track < (size_t)hx_json_int(job, "replicas"); track++) {
        char *last_frame = hx_last_frame_name(job, track), *trajectory = hx_trajectory_name(options, job, track);
        claim(options, &found, last_frame);
        if (may_have_frames(options, job))
            claim(options, &found, trajectory);
        free(last_frame);
        free(trajectory);
    }
    close_survey(&found);
    hx_staging_end();
}

/* Takes over `path`. */
static void record_checksum(json_t *result, const char *name, char *path) {
    json_object_set_new(json_object_get(result, "checksums"), name, json_string(hx_checksum_of(path).text));
    free(path);
}

/* The report, and trajectories that follow the other kind of track, are still true if the job has not moved on. */
static void keep_what_still_holds(const hx_options *options, survey *found, json_t *result) {
    if (!is_same_job(found->result, result) || !agree_on(found->result, result, "samples") ||
        !agree_on(found->result, result, "status"))
        return;
    json_object_del(found->ours, REPORT_FILE);
    const char *name = NULL;
    json_t *unused = NULL;
    void *next = NULL;
    json_object_foreach_safe(found->ours, next, name, unused) {
        if (lists(result, name))
            continue;
        json_array_append_new(json_object_get(result, "files"), json_string(name));
        record_checksum(result, name, path_of(options, name));
        json_object_del(found->ours, name);
    }
}

void hx_results_commit(const hx_options *options, json_t *result) {
    survey found = survey_folder(options);
    json_t *files = json_object_get(result, "files");
    json_object_set_new(result, "checksums", json_object());
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *name = json_string_value(json_array_get(files, i));
        claim(options, &found, name);
        record_checksum(result, name, hx_staging_path(name));
    }
    claim(options, &found, HX_RESULT_FILE);
    json_array_append_new(files, json_string(HX_RESULT_FILE));
    keep_what_still_holds(options, &found, result);
    json_object_set_new(result, OWN_CHECKSUM, json_string(checksum_of_result(result).text));

    hx_output output = hx_output_create(hx_staging_path(HX_RESULT_FILE));
    hx_write_json(output.stream, result);
    hx_output_close(&output);
    hx_staging_commit(found.ours);
    close_survey(&found);
}
