#include "engine/cuda/codegen/constants.h"

#include "base/text.h"

void hx_print_constants(const char *type, const hx_constant *constants, size_t count, FILE *out) {
    for (size_t i = 0; i < count; i++)
        fprintf(out, "[[maybe_unused]] constexpr %s %s = %lld;\n", type, constants[i].name, constants[i].value);
}

void hx_print_number(const char *type, const char *name, double value, FILE *out) {
    fprintf(out, "[[maybe_unused]] constexpr %s %s = (%s)%s;\n", type, name, type, hx_number_to_text(value).text);
}
