/* Uses what a parser accepted as an engine would, and checks the promises of the model's headers. */
#ifndef HX_TESTS_FUZZ_EXERCISE_H
#define HX_TESTS_FUZZ_EXERCISE_H

#include "fuzz.h"
#include "model/ladder.h"

/* Whether the call succeeded. A failure must blame the input, in words. */
bool accepted(hx_status status, const hx_error *error);

void exercise_system(const char *xml, size_t size);

#endif
