/* The commands of hrex. main.c has checked their flags and the number of their arguments. */
#ifndef HX_CLI_COMMANDS_H
#define HX_CLI_COMMANDS_H

#include "options.h"

void hx_command_energy(const hx_options *options);
void hx_command_bench(const hx_options *options);
void hx_command_run(const hx_options *options);
void hx_command_ladder(const hx_options *options);

void hx_command_wait(const hx_options *options);
void hx_command_results(const hx_options *options);

/* cancel, pause, resume, extend and delete, each of which is a request of the same name. */
void hx_command_control(const hx_options *options);

void hx_command_stop(const hx_options *options);

void hx_command_status(const hx_options *options);
void hx_command_jobs(const hx_options *options);
void hx_command_usage(const hx_options *options);

void hx_command_keygen(const hx_options *options);

#endif
