/* The extension for HX_METHOD_NEIGHBOURS. */
#ifndef HX_CUDA_METHODS_NEIGHBOURS_H
#define HX_CUDA_METHODS_NEIGHBOURS_H

#include "engine/cuda/methods/extension.h"

extern const hx_extension_type hx_neighbours_extension;
extern const hx_module_recipe hx_neighbours_recipe;

#endif
