/* How the CPU engine evaluates each kind of force. A kind is one file in this folder, which defines its
 * hx_cpu_force_ops, and one line in force_kinds.c. */
#ifndef HX_CPU_FORCES_FORCE_KINDS_H
#define HX_CPU_FORCES_FORCE_KINDS_H

#include "engine/cpu/forces/pass.h"

typedef struct {
    /* Makes what one thread needs to evaluate the force, which must outlive it. */
    void *(*create)(hx_build *build, const hx_system *system, const hx_force *force);
    /* What it adds depends on the frame and the state alone: not on earlier passes, nor on this one's other states. */
    void (*add)(void *evaluator, const hx_pass *pass);
} hx_cpu_force_ops;

/* NULL for the kind that has no energy. */
extern const hx_cpu_force_ops *const hx_cpu_force_kinds[HX_FORCE_KIND_COUNT];

#endif
