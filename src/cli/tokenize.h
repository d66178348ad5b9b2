/* tokenize.h - the command `tokenize`. */
#ifndef MT_CLI_TOKENIZE_H
#define MT_CLI_TOKENIZE_H

#include "cli/arguments.h"
#include "cli/display.h"

mt_status mt_tokenize_command(const mt_arguments *arguments, mt_display *display, mt_error *err);

#endif
