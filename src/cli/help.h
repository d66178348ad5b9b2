/* help.h - `--help` and `--version`. The settings come from the tables that parse them. */
#ifndef MT_CLI_HELP_H
#define MT_CLI_HELP_H

void mt_print_help(void);
/* docs/settings.md. */
void mt_print_settings_page(void);
void mt_print_version(void);

#endif
