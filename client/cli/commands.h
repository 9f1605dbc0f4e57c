/* The commands of hrex. main.c has checked their flags and the number of their arguments. */
#ifndef HX_CLI_COMMANDS_H
#define HX_CLI_COMMANDS_H

#include "options.h"

void hx_command_energy(const hx_options *options);
void hx_command_bench(const hx_options *options);
void hx_command_run(const hx_options *options);
void hx_command_ladder(const hx_options *options);

/* The flags of hrex ladder that are fields of choose_ladder. */
#define HX_SEARCH_FLAGS                                                                                                \
    HX_FLAG_OVERLAP, HX_FLAG_MAX_STATES, HX_RUN_FLAG(time), HX_RUN_FLAG(equilibrate), HX_RUN_FLAG(timestep),           \
        HX_RUN_FLAG(exchange_every), HX_RUN_FLAG(friction), HX_RUN_FLAG(constraint_tolerance), HX_RUN_FLAG(seed),      \
        HX_RUN_FLAG(minimize)

void hx_command_wait(const hx_options *options);
void hx_command_results(const hx_options *options);

/* cancel, pause, resume, extend and delete, each of which is a request of the same name. */
void hx_command_control(const hx_options *options);

void hx_command_stop(const hx_options *options);

void hx_command_status(const hx_options *options);
void hx_command_jobs(const hx_options *options);
void hx_command_usage(const hx_options *options);

void hx_command_keygen(const hx_options *options);

void hx_command_private_daemon(const hx_options *options);

#endif
