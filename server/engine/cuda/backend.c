/* The CUDA engine's answer to each call of engine.h. */
#include "engine/cuda/context/lifecycle.h"
#include "engine/cuda/context/members.h"
#include "engine/cuda/context/transfer.h"
#include "engine/cuda/device.h"
#include "engine/cuda/forces/energy_matrix.h"
#include "engine/cuda/forces/query.h"
#include "engine/cuda/integrators/minimize.h"
#include "engine/cuda/integrators/step.h"
#include "engine/cuda/methods/flip.h"
#include "engine/cuda/methods/frames.h"
#include "engine/cuda/methods/local_md.h"
#include "engine/cuda/methods/switching.h"
#include "engine/cuda/methods/water_exchange.h"
#include "engine/cuda/tuning/profile.h"

const hx_backend hx_cuda_backend = {
    .close_device = hx_cuda_close_device,
    .available_bytes = hx_cuda_available_bytes,
    .open = hx_cuda_open_context,
    .close = hx_cuda_close_context,
    .describe = hx_cuda_describe,
    .prepare = hx_cuda_prepare,
    .mark = hx_cuda_mark,
    .poll = hx_cuda_poll,
    .wait = hx_cuda_wait,
    .add_state = hx_cuda_add_state,
    .remove_state = hx_cuda_remove_state,
    .add_replica = hx_cuda_add_replica,
    .remove_replica = hx_cuda_remove_replica,
    .set_dynamics = hx_cuda_set_dynamics,
    .write = hx_cuda_write,
    .read = hx_cuda_read,
    .save = hx_cuda_save,
    .restore = hx_cuda_restore,
    .assign = hx_cuda_assign,
    .constrain = hx_cuda_constrain,
    .report = hx_cuda_report,
    .step = hx_cuda_step,
    .step_local = hx_cuda_step_local,
    .profile = hx_cuda_profile,
    .exchange_water = hx_cuda_exchange_water,
    .flip = hx_cuda_flip,
    .set_schedule = hx_cuda_set_schedule,
    .read_work = hx_cuda_read_work,
    .minimize_begin = hx_cuda_minimize_begin,
    .minimize = hx_cuda_minimize,
    .evaluate = hx_cuda_evaluate,
    .neighbours = hx_cuda_neighbours,
    .energy_rows = hx_cuda_energy_rows,
    .evaluate_frames = hx_cuda_evaluate_frames,
    .frames_at_once = hx_cuda_frames_at_once,
    .release_frames = hx_cuda_release_frames,
};
