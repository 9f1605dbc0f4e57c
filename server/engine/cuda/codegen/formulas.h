/* Prints a struct for each set of terms and of group pairs, and the lists of them that terms.cu and group_pairs.cu run.
 */
#ifndef HX_CUDA_CODEGEN_FORMULAS_H
#define HX_CUDA_CODEGEN_FORMULAS_H

#include "engine/cuda/codegen/layout.h"

void hx_source_print_formulas(const hx_layout *layout, FILE *out);

/* The formula that shares the hot kernel. */
void hx_source_print_shared_pair(const hx_layout *layout, FILE *out);

/* A struct's function `evaluate`, which gives one term's energy and leaves its forces in the term. */
void hx_source_print_evaluate(const hx_term_force *terms, FILE *out);

/* Statements that set measure[m] and gradients_m from `self`, a term of kernels/forces/term_atoms.cuh. */
void hx_source_print_measure(const hx_measure *measure, int m, FILE *out);

/* `shared_table`: where the hot kernel's CustomNonbondedForce has its parameters. */
void hx_source_print_shared_table(const hx_layout *layout, FILE *out);

/* Whether it reads a global, and so differs between states. */
bool hx_formula_varies(const hx_system *system, const hx_formula *formula);

#endif
