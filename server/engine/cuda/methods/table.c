/* Every method of the CUDA engine. A method has a line here, and one in backend.c for each of its calls. */
#include "engine/cuda/integrators/verlet.h"
#include "engine/cuda/methods/du_dp.h"
#include "engine/cuda/methods/flip.h"
#include "engine/cuda/methods/local_md.h"
#include "engine/cuda/methods/neighbours.h"
#include "engine/cuda/methods/switching.h"
#include "engine/cuda/methods/water_exchange.h"

const hx_extension_type *const hx_method_table[HX_METHODS] = {
    [HX_METHOD_DERIVATIVES] = &hx_du_dp_extension,      [HX_METHOD_LOCAL_MD] = &hx_local_extension,
    [HX_METHOD_WATER_EXCHANGE] = &hx_water_extension,   [HX_METHOD_NEIGHBOURS] = &hx_neighbours_extension,
    [HX_METHOD_VELOCITY_FORCES] = &hx_verlet_extension, [HX_METHOD_FLIPS] = &hx_flip_extension,
    [HX_METHOD_SWITCHING] = &hx_switching_extension,
};
