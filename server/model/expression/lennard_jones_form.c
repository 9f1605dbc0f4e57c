/* With numbers for its parameters, each node of the formula is followed as a short sum of powers of r. */
#include "model/expression/lennard_jones_form.h"

#include "model/expression/program.h"

enum { MOST_NODES = 128, MOST_TERMS = 4, LARGEST_POWER = 64 };

typedef struct {
    int count;
    int powers[MOST_TERMS];
    double coefficients[MOST_TERMS];
} power_sum;

static bool add_term(power_sum *sum, double coefficient, double power) {
    if (!isfinite(coefficient) || !(fabs(power) <= LARGEST_POWER) || power != floor(power))
        return false;
    int k = 0;
    while (k < sum->count && sum->powers[k] != (int)power)
        k++;
    if (k == MOST_TERMS)
        return false;
    if (k == sum->count)
        sum->powers[sum->count++] = (int)power;
    sum->coefficients[k] += coefficient;
    return true;
}

static bool is_number(const power_sum *sum) {
    return sum->count == 1 && sum->powers[0] == 0;
}

/* `result` starts as all zeros. */
static bool apply(const hx_formula *formula, const hx_node *node, const power_sum *earlier, power_sum *result) {
    double numbers[HX_MAX_OPERANDS] = {0};
    bool all_numbers = true;
    for (int k = 0; k < hx_operations[node->op].operand_count; k++) {
        all_numbers = all_numbers && is_number(&earlier[node->operands[k]]);
        numbers[k] = earlier[node->operands[k]].coefficients[0];
    }
    if (all_numbers)
        return add_term(
            result, hx_op_apply(node->op, numbers[0], numbers[1], numbers[2], numbers[3], formula->tables->values), 0);
    if (node->op != HX_OP_ADD && node->op != HX_OP_MULTIPLY && node->op != HX_OP_POWER)
        return false;
    const power_sum *a = &earlier[node->operands[0]], *b = &earlier[node->operands[1]];
    if (node->op == HX_OP_POWER)
        return a->count == 1 && is_number(b) &&
               add_term(result, pow(numbers[0], numbers[1]), a->powers[0] * numbers[1]);
    bool fits = true;
    if (node->op == HX_OP_ADD) {
        *result = *a;
        for (int j = 0; j < b->count; j++)
            fits = fits && add_term(result, b->coefficients[j], b->powers[j]);
        return fits;
    }
    for (int i = 0; i < a->count; i++)
        for (int j = 0; j < b->count; j++)
            fits = fits && add_term(result, a->coefficients[i] * b->coefficients[j], a->powers[i] + b->powers[j]);
    return fits;
}

static bool follow(const hx_formula *formula, const double *parameters, int32_t index, power_sum *sums) {
    const hx_node *node = &formula->source[index];
    sums[index] = (power_sum){0};
    switch (node->op) {
    case HX_OP_CONSTANT:
        return add_term(&sums[index], node->value, 0);
    case HX_OP_PARAMETER:
        return add_term(&sums[index], parameters[node->index], 0);
    case HX_OP_MEASURE:
        return add_term(&sums[index], 1, 1);
    case HX_OP_GLOBAL:
    case HX_OP_NAME:
        return false;
    default:
        return apply(formula, node, sums, &sums[index]);
    }
}

bool hx_formula_is_lennard_jones(const hx_formula *formula, const double *parameters, hx_lennard_jones_form *form) {
    power_sum sums[MOST_NODES];
    if (formula->source_count < 1 || formula->source_count > MOST_NODES)
        return false;
    for (int32_t i = 0; i < formula->source_count; i++)
        if (!follow(formula, parameters, i, sums))
            return false;
    const power_sum *energy = &sums[formula->source_count - 1];
    *form = (hx_lennard_jones_form){0, 0};
    for (int k = 0; k < energy->count; k++) {
        if (energy->powers[k] == -12)
            form->c12 = energy->coefficients[k];
        else if (energy->powers[k] == -6)
            form->c6 = -energy->coefficients[k];
        else if (energy->coefficients[k] != 0)
            return false;
    }
    return true;
}
