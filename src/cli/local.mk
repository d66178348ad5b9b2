trainer_SOURCES += $(cli_sources)
cli_sources = \
	src/cli/arguments.c src/cli/display.c src/cli/help.c src/cli/main.c src/cli/selftest.c \
	src/cli/signals.c src/cli/tokenize.c
