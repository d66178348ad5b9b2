trainer_SOURCES += $(cli_sources)
cli_sources = \
	src/cli/arguments.c src/cli/display.c src/cli/help.c src/cli/main.c src/cli/result.c src/cli/signals.c
