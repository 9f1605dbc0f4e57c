/* Writes the sample formulas as C functions, for test_printed.c. */
#include "samples.h"

#include <stdlib.h>

int main(int count, char **arguments) {
    FILE *out = count == 2 ? fopen(arguments[1], "w") : NULL;
    if (!out)
        return EXIT_FAILURE;
    fputs("#include \"physics/table.h\"\n"
          "#ifdef HX_SINGLE\n#define run_double run_single\n#endif\n"
          "real run_double(int index, const real *measure, const real *parameter, const real *global,\n"
          "                const real *tables, real *derivative) {\n"
          "real energy = 0;\n",
          out);
    for (int index = 0; index < PRINTED_COUNT; index++) {
        hx_system *system = must_parse(expression_xml(printed_expression(index).text));
        fprintf(out, "if (index == %d)\n", index);
        hx_formula_print(system->forces[0].terms.formula, out);
        hx_system_free(system);
    }
    fputs("return energy;\n}\n", out);
    return fclose(out) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
