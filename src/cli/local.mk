trainer_SOURCES += $(cli_sources)
cli_sources = \
	src/cli/arguments.c src/cli/display.c src/cli/help.c src/cli/main.c src/cli/man_page.c src/cli/reference.c \
	src/cli/result.c src/cli/signals.c src/cli/launcher.c
if HAVE_MPI
cli_sources += src/cli/mpi.c
endif

# The output of `trainer --help --man`. It is kept with the sources, since a cross build cannot run the program.
dist_man_MANS = src/cli/trainer.1
