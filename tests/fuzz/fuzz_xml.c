/* The input is a System or a State. */
#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    exercise_system((const char *)data, size);
    hx_frame *frame;
    hx_error error;
    if (accepted(hx_frame_parse((const char *)data, size, &hx_default_model_limits, &frame, &error), &error)) {
        REQUIRE(hx_check_finite_vectors(frame->positions, frame->atom_count, "positions", &error) == HX_OK);
        hx_frame_free(frame);
    }
    return 0;
}
