/* The duties that engine.h lays on its callers, asserted. Only test builds have this. */
#ifndef HX_ENGINE_CONTRACTS_H
#define HX_ENGINE_CONTRACTS_H

#include "engine/backend.h"

/* From now on, a call on this new context that breaks a contract aborts the program, and says which. */
void hx_contracts_enforce(hx_context *context);

#endif
