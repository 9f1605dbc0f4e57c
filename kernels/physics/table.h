/* How a printed formula reads the System's tables. Rounding, ranges and splines are part of the formula itself. */
#ifndef HX_PHYSICS_TABLE_H
#define HX_PHYSICS_TABLE_H

#include "real.h"

/* `index` is whole. Whatever it holds, NaN included, the read stays between table[0] and table[last]. */
HX_FN real hx_table_read(const real *table, real index, int32_t last) {
    return table[(int32_t)hx_min(hx_max(index, 0), (real)last)];
}

#endif
