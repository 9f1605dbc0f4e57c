/* A formula as C and CUDA source. */
#include "base/text.h"
#include "model/expression/program.h"

static void print_constant(double value, FILE *out) {
    if (isfinite(value))
        fprintf(out, "(real)%s", hx_number_to_text(value).text);
    else
        fprintf(out, "hx_div((real)%d, (real)0)", (value > 0) - (value < 0));
}

static void print_register(const hx_formula *formula, int32_t number, FILE *out) {
    const int32_t measure = number - formula->constant_count;
    const int32_t parameter = measure - formula->measures.count;
    const int32_t global = parameter - formula->parameters.count;
    if (measure < 0)
        print_constant(formula->constants[number], out);
    else if (parameter < 0)
        fprintf(out, "measure[%d]", formula->measures.indices[measure]);
    else if (global < 0)
        fprintf(out, "parameter[%d]", formula->parameters.indices[parameter]);
    else if (number < formula->first_result)
        fprintf(out, "global[%d]", formula->globals.indices[global]);
    else
        fprintf(out, "t%d", number - formula->first_result);
}

static void print_instruction(const hx_formula *formula, const hx_instruction *instruction, FILE *out) {
    for (const char *code = hx_operations[instruction->op].code; *code; code++) {
        if (*code == '$')
            print_register(formula, instruction->operands[*++code - '0'], out);
        else if (*code == '#')
            fprintf(out, "%d", (int)formula->constants[instruction->operands[*++code - '0']]);
        else
            fputc(*code, out);
    }
}

void hx_formula_print(const hx_formula *formula, FILE *out) {
    fputs("{\n", out);
    for (int32_t i = 0; i < formula->instruction_count; i++) {
        fprintf(out, "    const real t%d = ", i);
        print_instruction(formula, &formula->instructions[i], out);
        fputs(";\n", out);
    }
    for (int i = 0; i < formula->output_count; i++) {
        if (i == 0)
            fputs("    energy = ", out);
        else
            fprintf(out, "    derivative[%d] = ", i - 1);
        print_register(formula, formula->outputs[i], out);
        fputs(";\n", out);
    }
    fputs("}\n", out);
}
