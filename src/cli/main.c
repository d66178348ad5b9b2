/* main.c - the `trainer` program: parse the arguments, run the command, and print its result or its error. */
#include "base/system.h"
#include "cli/arguments.h"
#include "cli/display.h"
#include "cli/help.h"
#include "cli/launcher.h"
#include "cli/result.h"
#include "cli/signals.h"

enum { EXIT_OTHER_FAILURE = 1, EXIT_BAD_INPUT = 2 };

static mt_status act(mt_invocation *call, int count, char **words, mt_error *err)
{
    const mt_command *command = NULL;
    MT_TRY(mt_parse_arguments(call, &command, count, words, err));
    if (mt_option(call, "help"))
        return mt_print_help(call, command, err);
    if (mt_option(call, "version")) {
        printf("mixtrain %s\n%s%s\n", mt_version(),
               MT_HAVE_CUDA ? "CUDA architectures: " : "built without CUDA", MT_CUDA_ARCHS);
        return MT_OK;
    }
    MT_TRY(mt_check_launch(err));
    if (mt_world.count > 1 && !command->takes_ranks)
        return mt_fail(err, MT_BAD_INPUT,
                       "%s is the work of one process, not of %d ranks: run it without a launcher",
                       command->name, mt_world.count);
    mt_status status = command->run(call, err);
    return mt_print_result(call, status, err);
}

static int exit_status_of(mt_status failure)
{
    return failure == MT_BAD_INPUT ? EXIT_BAD_INPUT : EXIT_OTHER_FAILURE;
}

int main(int argc, char **argv)
{
    static mt_invocation call = {&mt_builtin_registry};
    static mt_display display;
    mt_error err;
    mt_fill_standard_descriptors();
    mt_signals_start();
    mt_status status = MT_HAVE_MPI ? mt_join_ranks(&err) : MT_OK;
    if (mt_world.rank > 0 && !freopen("/dev/null", "w", stdout)) /* rank 0 prints the result */
        status = mt_fail(&err, MT_IO_ERROR, "cannot open /dev/null");
    call.console = mt_display_start(&display);
    if (status == MT_OK)
        status = act(&call, argc, argv, &err);
    if (!mt_ranks_leave(&status, &err)) {
        mt_display_line("trainer: ", err.message);
        mt_world.transport->abort(exit_status_of(status));
    }
    mt_invocation_close(&call);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == MT_OK && !mt_signals_exit_status())
        status = mt_fail(&err, MT_IO_ERROR, "cannot write the result to standard output");
    if (status != MT_OK && mt_world.rank == 0)
        mt_display_line("trainer: ", err.message);
    if (mt_world.transport)
        mt_world.transport->finish();
    return status == MT_OK ? mt_signals_exit_status() : exit_status_of(status);
}
