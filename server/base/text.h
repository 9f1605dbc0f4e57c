/* Numbers and names in users' text. Nothing here depends on the process's locale. */
#ifndef HX_BASE_TEXT_H
#define HX_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Whether all of `text` is one decimal number, NaN or infinity. */
bool hx_text_to_number(const char *text, double *number);

/* Digits that read back as exactly `number`. */
typedef struct {
    char text[32];
} hx_number_text;
hx_number_text hx_number_to_text(double number);

/* Finds the likeliest meaning of a misspelt name. Set `wanted`, then offer each candidate. */
typedef struct {
    const char *wanted;
    const char *best; /* NULL until a candidate is offered */
    int distance;     /* edits from `best`, in which letter case is free */
} hx_nearest_name;
void hx_nearest_name_offer(hx_nearest_name *nearest, const char *candidate);

#endif
