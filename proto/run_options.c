#include "proto/run_options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const hx_run_option hx_run_option_table[HX_RUN_OPTION_COUNT] = {
#define HX_RUN_OPTION(id, kind, ...)                                                                                   \
    {.name = #id,                                                                                                      \
     .type = HX_OPTION_##kind,                                                                                         \
     .offset = offsetof(hx_run_options, id),                                                                           \
     .given_offset = offsetof(hx_run_options, given.id),                                                               \
     __VA_ARGS__},
#include "proto/run_options.def"
#undef HX_RUN_OPTION
};

const hx_run_option *hx_run_option_named(const char *name) {
    for (int i = 0; i < HX_RUN_OPTION_COUNT; i++)
        if (strcmp(hx_run_option_table[i].name, name) == 0)
            return &hx_run_option_table[i];
    return NULL;
}

bool hx_is_choice(const char *word, const char *choices) {
    for (const char *choice = choices;; choice++) {
        const size_t length = strcspn(choice, "|");
        if (strlen(word) == length && strncmp(word, choice, length) == 0)
            return true;
        choice += length;
        if (!*choice)
            return false;
    }
}

static void set_from_text(hx_run_options *options, const hx_run_option *option, const char *text) {
    void *value = hx_run_option_value(option, options);
    if (option->type == HX_OPTION_BOOL)
        *(bool *)value = strcmp(text, "true") == 0;
    else if (option->type == HX_OPTION_INT)
        *(int64_t *)value = strtoll(text, NULL, 10);
    else if (option->type == HX_OPTION_REAL)
        *(double *)value = strtod(text, NULL);
    else if (option->type == HX_OPTION_CHOICE)
        snprintf(value, HX_CHOICE_BYTES, "%s", text);
}

hx_run_options hx_run_options_default(void) {
    hx_run_options options = {0};
    for (int i = 0; i < HX_RUN_OPTION_COUNT; i++)
        if (hx_run_option_table[i].initial)
            set_from_text(&options, &hx_run_option_table[i], hx_run_option_table[i].initial);
    return options;
}

hx_run_options hx_run_options_before(void) {
    hx_run_options options = hx_run_options_default();
    for (int i = 0; i < HX_RUN_OPTION_COUNT; i++)
        if (hx_run_option_table[i].before)
            set_from_text(&options, &hx_run_option_table[i], hx_run_option_table[i].before);
    return options;
}

void hx_run_options_close(hx_run_options *options) {
    for (int i = 0; i < HX_RUN_OPTION_COUNT; i++) {
        if (hx_run_option_table[i].type != HX_OPTION_ATOMS && hx_run_option_table[i].type != HX_OPTION_TORSIONS)
            continue;
        hx_atom_list *list = hx_run_option_value(&hx_run_option_table[i], options);
        free(list->indices);
        *list = (hx_atom_list){0};
    }
}

const char *hx_run_option_flag(const hx_run_option *option, char flag[HX_FLAG_NAME_BYTES]) {
    snprintf(flag, HX_FLAG_NAME_BYTES, "%s", option->flag ? option->flag : option->name);
    for (char *underscore = flag; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    return flag;
}

bool hx_run_option_is_time(const hx_run_option *option) {
    return option->unit && strcmp(option->unit, "ps") == 0;
}

const char *hx_run_option_placeholder(const hx_run_option *option) {
    static const char *const by_type[] = {
        [HX_OPTION_BOOL] = "",
        [HX_OPTION_INT] = "N",
        [HX_OPTION_REAL] = "X",
        [HX_OPTION_ATOMS] = "LIST",
        [HX_OPTION_TORSIONS] = "A-B-C-D",
        [HX_OPTION_TEXTS] = "TEXT",
    };
    if (option->choices)
        return option->choices;
    if (option->placeholder)
        return option->placeholder;
    return hx_run_option_is_time(option) ? "T" : by_type[option->type];
}

const char *hx_run_option_default_text(const hx_run_option *option) {
    if (option->type == HX_OPTION_BOOL)
        return NULL;
    if (option->default_text)
        return option->default_text;
    return option->initial ? option->initial : "none";
}
