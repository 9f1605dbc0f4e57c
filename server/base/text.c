#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static locale_t plain_locale;

static void open_plain_locale(void) {
    plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* built in: it allocates nothing */
}

static locale_t get_plain_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_plain_locale);
    return plain_locale;
}

bool hx_text_to_number(const char *text, double *number) {
    char *end;
    *number = strtod_l(text, &end, get_plain_locale());
    return end != text && *end == '\0' && !strpbrk(text, "xX");
}

hx_number_text hx_number_to_text(double number) {
    hx_number_text result;
    const locale_t previous = uselocale(get_plain_locale());
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(result.text, sizeof result.text, "%.*g", digits, number);
        if (strtod(result.text, NULL) == number)
            break;
    }
    uselocale(previous);
    return result;
}

static int smaller(int a, int b) {
    return a < b ? a : b;
}

/* Levenshtein's distance, between the names' first bytes. */
static int edit_distance(const char *a, const char *b) {
    enum { COMPARED_BYTES = 80 };
    const int a_size = (int)strnlen(a, COMPARED_BYTES), b_size = (int)strnlen(b, COMPARED_BYTES);
    int row[COMPARED_BYTES + 1];
    for (int j = 0; j <= b_size; j++)
        row[j] = j;
    for (int i = 0; i < a_size; i++) {
        int diagonal = row[0]++;
        for (int j = 0; j < b_size; j++) {
            const int replaced = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = smaller(replaced, smaller(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_size];
}

void hx_nearest_name_offer(hx_nearest_name *nearest, const char *candidate) {
    const int distance = edit_distance(nearest->wanted, candidate);
    if (!nearest->best || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}
