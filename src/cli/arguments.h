/* arguments.h - the command line: a command, a few options, and settings as --key value. */
#ifndef MT_CLI_ARGUMENTS_H
#define MT_CLI_ARGUMENTS_H

#include "base/error.h"

typedef struct mt_arguments {
    const char *command; /* "train" if none is named */
    const char *config, *given, *out, *plot, *save_predictions_dir, *call_times;
    bool json, dropout, profile, data_only, fit, decode, relaxed, help, markdown, version;
    mt_settings *settings; /* the file's, then the flags' over them */
} mt_arguments;

/* On failure too, destroy arguments->settings. */
mt_status mt_parse_arguments(mt_arguments *arguments, int count, char **words, mt_error *err);

#endif
