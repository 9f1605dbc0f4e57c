#include "engine/cpu/context.h"

hx_status hx_cpu_add_workspace(hx_cpu_context *cpu, hx_error *error) {
    HX_TRY(hx_cpu_workspace_open(cpu->system, &cpu->workspaces[cpu->workspace_count], error));
    cpu->workspace_count++;
    return HX_OK;
}
