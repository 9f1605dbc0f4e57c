/* The syntax of the configuration file: [section] and key = value, with comments after # or ;. */
#include "config/config.h"
#include "config/typed_file.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

enum { NAME_BYTES = 64, MOST_SETTINGS = 128 };

static const char name_characters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

typedef struct {
    hx_config *config;
    hx_typed_file file;
    char section[NAME_BYTES];
    int setting_count;
    struct {
        char key[NAME_BYTES];
        int line;
    } settings[MOST_SETTINGS];
} reading;

/* Copies a section's or a key's name in lower case, and returns what follows it. */
static char *take_name(char *text, char name[NAME_BYTES]) {
    const size_t length = strspn(text, name_characters);
    snprintf(name, NAME_BYTES, "%.*s", (int)length, text);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return hx_skip_blanks(text + length);
}

/* As with their flags, each `listen` and `device` adds to the last. Another `admins` might be meant to replace it. */
static hx_status check_is_new(reading *state, const char *key, hx_error *error) {
    if (strcmp(key, "listen") == 0 || strcmp(key, "device") == 0)
        return HX_OK;
    for (int i = 0; i < state->setting_count; i++)
        if (strcmp(state->settings[i].key, key) == 0)
            return hx_fail(error, HX_BAD_INPUT, "%s: line %d has set it already; keep one of the two", key,
                           state->settings[i].line);
    if (state->setting_count < MOST_SETTINGS) {
        snprintf(state->settings[state->setting_count].key, NAME_BYTES, "%s", key);
        state->settings[state->setting_count++].line = state->file.line;
    }
    return HX_OK;
}

/* The first # or ; that follows a blank, or the line's end. */
static char *find_comment(char *value) {
    for (char *at = value;; at++) {
        char *next = hx_skip_blanks(at);
        if (!*next || ((next > at || at == value) && hx_ends_words(next)))
            return next;
        at = next;
    }
}

/* A path that is read wrongly would start the daemon on an empty data folder, as if all jobs were lost. */
static hx_status read_bare_path(char *value, hx_error *error) {
    hx_trim_blanks(value);
    char *comment = find_comment(value);
    if (*comment && access(value, F_OK) == 0)
        return hx_fail(error, HX_BAD_INPUT, "'%s' exists, but '%s' looks like a comment; put the path in quotes", value,
                       comment);
    *comment = '\0';
    hx_trim_blanks(value);
    HX_TRY(hx_visible_text_check(value, error));
    const bool starts_well = !*value || isalnum((unsigned char)*value) || strchr("/._", *value);
    if (!starts_well || (*value && strchr(",;\"'", value[strlen(value) - 1])))
        return hx_fail(error, HX_BAD_INPUT, "'%s' does not look like a path; write it out in full, or in plain quotes",
                       value);
    return HX_OK;
}

/* Reads a value that is not a list. It may have spaces, and must be quoted if it has the start of a comment. */
static hx_status read_single_value(char **value, bool is_path, hx_error *error) {
    if (**value == '"' || **value == '\'') {
        char *rest = *value;
        HX_TRY(hx_next_word(&rest, "", value, error));
        if (!hx_ends_words(hx_skip_blanks(rest)))
            return hx_fail(error, HX_BAD_INPUT, "only a comment may follow the quoted value");
        return HX_OK;
    }
    if (is_path)
        return read_bare_path(*value, error);
    *find_comment(*value) = '\0';
    hx_trim_blanks(*value);
    return hx_visible_text_check(*value, error);
}

static hx_status read_list(reading *state, const char *key, char *words, hx_error *error) {
    for (char *word = words; word;) {
        if (hx_next_word(&words, ",", &word, error) != HX_OK || (word && hx_visible_text_check(word, error) != HX_OK))
            return hx_error_prefix(error, "%s", key);
        if (word)
            HX_TRY(hx_config_set(state->config, state->section, key, word, error));
    }
    return HX_OK;
}

static hx_status read_setting(reading *state, const char *key, char *value, hx_error *error) {
    const hx_setting_kind kind = hx_config_kind(state->section, key);
    HX_TRY(check_is_new(state, key, error));
    if (kind == HX_SETTING_WORDS || kind == HX_SETTING_USERS)
        return read_list(state, key, value, error);
    if (read_single_value(&value, kind == HX_SETTING_PATH, error) != HX_OK)
        return hx_error_prefix(error, "%s", key);
    return hx_config_set(state->config, state->section, key, value, error);
}

static hx_status read_line(reading *state, char *line, hx_error *error) {
    HX_TRY(hx_typed_line_check(line, error));
    line = hx_skip_blanks(line);
    if (hx_ends_words(line))
        return HX_OK;
    char key[NAME_BYTES];
    if (*line == '[') {
        char *rest = take_name(hx_skip_blanks(line + 1), state->section);
        if (*rest == ']' && hx_ends_words(hx_skip_blanks(rest + 1)))
            return HX_OK;
    } else {
        char *rest = take_name(line, key);
        if (key[0] && (*rest == '=' || *rest == ':'))
            return read_setting(state, key, hx_skip_blanks(rest + 1), error);
    }
    HX_TRY(hx_visible_text_check(line, error));
    return hx_fail(error, HX_BAD_INPUT, "expected [section] or key = value, each whole on a line of its own");
}

hx_status hx_config_read(hx_config *config, const char *path, hx_error *error) {
    reading state = {.config = config};
    hx_status status = hx_typed_file_open(&state.file, path, error);
    for (char *line; status == HX_OK && (line = hx_typed_file_next(&state.file));)
        if (read_line(&state, line, error) != HX_OK)
            status = hx_error_prefix(error, "%s, line %d", path, state.file.line);
    hx_typed_file_close(&state.file);
    return status;
}
