#include "sampling/recording/quantity.h"

#include "model/forces/collective.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* ---- The text ---- */

static bool is_name(const char *text, size_t length) {
    return strspn(text, LETTERS) > 0 && strspn(text, LETTERS DIGITS "#") >= length;
}

static bool read_atoms(const char *text, hx_quantity *quantity) {
    enum { MOST_DIGITS = 9 };
    for (;; text++) {
        const size_t digits = strspn(text, DIGITS);
        if (digits == 0 || digits > MOST_DIGITS || quantity->atom_count == HX_TORSION_ATOMS)
            return false;
        quantity->atoms[quantity->atom_count++] = (int32_t)strtol(text, NULL, 10);
        text += digits;
        if (*text != '-')
            return *text == '\0' && quantity->atom_count >= 2;
    }
}

hx_status hx_quantity_parse(const char *text, hx_quantity *quantity, hx_error *error) {
    *quantity = (hx_quantity){0};
    const size_t name_length = strcspn(text, "=");
    const char *what = text[name_length] ? text + name_length + 1 : text;
    (void)snprintf(quantity->name, sizeof quantity->name, "%.*s", (int)name_length, text);
    quantity->variable = is_name(what, strlen(what)) ? what : NULL;
    if ((what != text && !is_name(text, name_length)) || (!quantity->variable && !read_atoms(what, quantity)))
        return hx_fail_field(error, HX_BAD_INPUT, "record",
                             "'%s' is neither a collective variable's name nor two to four atoms, as in phi=4-6-8-14. "
                             "A name has letters, digits and underscores",
                             text);
    for (int i = 0; i < quantity->atom_count; i++)
        for (int earlier = 0; earlier < i; earlier++)
            if (quantity->atoms[earlier] == quantity->atoms[i])
                return hx_fail_field(error, HX_BAD_INPUT, "record", "'%s' has atom %d twice", text, quantity->atoms[i]);
    return HX_OK;
}

/* ---- The System's variables ---- */

static int variable_count_of(const hx_force *force) {
    return force->kind == HX_FORCE_COLLECTIVE ? force->collective->variable_count : 0;
}

static bool is_shared(const hx_system *system, const hx_force *owner, const char *name) {
    for (const hx_force *force = system->forces; force < system->forces + system->force_count; force++)
        for (int v = 0; force != owner && v < variable_count_of(force); v++)
            if (strcmp(force->collective->variables[v].name, name) == 0)
                return true;
    return false;
}

void hx_list_variables(const hx_system *system, bool (*visit)(void *context, const char *name, const hx_force *force),
                       void *context) {
    enum { MOST_LISTED = 256 }; /* each takes a pass over all the others */
    for (int f = 0, listed = 0; f < system->force_count; f++) {
        const hx_force *force = &system->forces[f];
        for (int v = 0; v < variable_count_of(force) && listed++ < MOST_LISTED; v++) {
            const hx_variable *variable = &force->collective->variables[v];
            char name[HX_LISTED_TEXT_BYTES];
            const int length = is_shared(system, force, variable->name)
                                   ? snprintf(name, sizeof name, "%s#%d", variable->name, f)
                                   : snprintf(name, sizeof name, "%s", variable->name);
            if (length < (int)sizeof name && is_name(name, length) && !visit(context, name, &variable->force))
                return;
        }
    }
}

typedef struct {
    const char *wanted;
    const hx_force *found;
    char others[HX_ERROR_MESSAGE_BYTES / 2];
} variable_search;

static bool compare_name(void *context, const char *name, const hx_force *force) {
    variable_search *search = context;
    const size_t used = strlen(search->others);
    (void)snprintf(search->others + used, sizeof search->others - used, "%s%s", used > 0 ? ", " : "", name);
    search->found = strcmp(name, search->wanted) == 0 ? force : NULL;
    return !search->found;
}

hx_status hx_find_variable(const hx_system *system, const char *name, const hx_force **force, hx_error *error) {
    variable_search search = {.wanted = name};
    hx_list_variables(system, compare_name, &search);
    *force = search.found;
    if (!search.found)
        return hx_fail_field(error, HX_BAD_INPUT, "record", "the System has no collective variable %s; it has %s", name,
                             search.others[0] ? search.others : "none");
    return HX_OK;
}
