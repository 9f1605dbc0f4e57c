/* Makes DCD files from the server's tracks, each of which follows a state of one repeat or, in plain dynamics, a copy.
 */
#ifndef HX_CLI_TRAJECTORY_H
#define HX_CLI_TRAJECTORY_H

#include "saver.h"

void hx_trajectories_save(const hx_saver *saver);

#endif
