/* command.h - what a command of `trainer` is, and what it is given when it runs.
 *
 * To add the command NAME, write NAME.c in this folder, define `const mt_command mt_NAME_command` there, and
 * add the file to `command_sources` in local.mk. The parser and --help learn the rest from that struct.
 * plan.c is the shortest example. */
#ifndef MT_COMMANDS_COMMAND_H
#define MT_COMMANDS_COMMAND_H

#include "format/overwrite.h"
#include "runtime/runtime.h"

#include <stdio.h>

/* How a command reaches the user while it runs. Any member may be zero, unless the command uses it. */
typedef struct mt_console {
    mt_logger logger; /* takes notices. Its `listener` is also the first argument of the functions below */
    mt_listener *on_event; /* takes a run's notices, steps and validations */
    /* Starts showing the run's progress, and lets signals stop it. */
    void (*begin_training)(void *listener, mt_run *run);
    /* Undoes begin_training, and appends a summary of the steps since then. */
    void (*end_training)(void *listener, mt_figure_list *summary);
    FILE *out; /* standard output, for a result that is written row by row */
} mt_console;

/* One use of a command. It must not be moved once the command has run. */
typedef struct mt_invocation {
    /* What the command is given. */
    const mt_registry *registry;
    mt_settings *settings; /* those of the --config file, overridden by those of the flags */
    json_t *options;       /* the other flags, by name. Read them with mt_option */
    json_t *operands;      /* a list of the words after the command that belong to no flag */
    mt_console console;

    /* For the command's use. They start zeroed, and mt_invocation_close releases them. */
    mt_heap heap;
    mt_runtime runtime;
    mt_run *run;
    mt_predictor *predictor;
    mt_input_files
        inputs; /* the job's are added by the first check of an output; a command adds any others */
    bool has_job_inputs;

    /* The result, which the program prints. */
    mt_figure_list figures; /* printed if the command succeeds, as a table or as JSON */
    const char *device;     /* if not NULL, it is printed before the figures */
    json_t *json;           /* if not NULL, it is printed in place of the figures, after a failure too */
    /* What the figures cannot hold, such as a matrix. Either may be NULL. The object's members join the
     * figures under --json. The text, from malloc, follows their table on a terminal; elsewhere it goes to
     * standard error, so that standard output keeps one figure to a line. */
    json_t *more_json;
    char *more_text;
} mt_invocation;

/* A flag that is not a setting. Commands may share a name, but must then agree on whether it takes a value.
 */
typedef struct mt_flag {
    const char *name;  /* without the dashes */
    const char *value; /* what --help calls its value, such as "FILE"; NULL for a switch, which takes none */
    const char *help;  /* in whole sentences */
} mt_flag;

typedef struct mt_command {
    const char *name;
    mt_status (*run)(mt_invocation *call, mt_error *err);
    const char *summary;  /* its line in the list of commands: at most 66 characters */
    const mt_flag *flags; /* ended by a zeroed entry; may be NULL */
    const mt_key *keys;   /* for --help, if it has keys of its own in place of a model's; else NULL */
    unsigned jobs;        /* the set of mt_job that it runs, from which --help knows its keys */
    const char *usage;    /* what follows its name in a typical use, such as "--config FILE" */
    const char *details;  /* a paragraph for its own help, after the summary */
    bool takes_operands;  /* it accepts words that belong to no flag */
    bool takes_ranks;     /* several ranks can share its work. Any other command refuses to run as one */
} mt_command;

/* The table of commands, ended by NULL. Its order is that of `command_sources`, and the first is the default.
 */
extern const mt_command *const mt_commands[];

/* Returns the value of a flag, "" for a switch that was given, or NULL if the flag was not given. */
const char *mt_option(const mt_invocation *call, const char *name);
/* Starts call->runtime as far as `stage`. The invocation supplies the settings, the registry and the logger.
 */
mt_status mt_invocation_start(mt_invocation *call, mt_job_options needs, mt_stage stage, mt_error *err);
/* Opens call->run, whose events go to the console. */
mt_status mt_invocation_open_run(mt_invocation *call, mt_purpose purpose, mt_error *err);
/* Refuses an output at `path` that would replace an input, or a file that is not of `kind`. `setting` is what
 * the user should change, such as "--out". Call it for each output, once the data sets are open and before
 * the work starts. */
mt_status mt_invocation_check_output(mt_invocation *call, const char *path, const mt_file_kind *kind,
                                     const char *setting, mt_error *err);
/* Releases all that the invocation holds, its settings and options included. */
void mt_invocation_close(mt_invocation *call);

/* Returns a new JSON value for a result: null if `value` is not finite, an integer if it is whole, and else
 * a real that is rounded to `digits` significant digits. The program prints at most 9. */
json_t *mt_json_number(double value, int digits);

#endif
