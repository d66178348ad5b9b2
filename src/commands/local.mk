# A file for each command, in the order of --help. NAME.c defines mt_NAME_command; see command.h.
command_sources = \
	src/commands/train.c \
	src/commands/eval.c \
	src/commands/predict.c \
	src/commands/compare.c \
	src/commands/plan.c \
	src/commands/pack.c \
	src/commands/normalize.c \
	src/commands/probe.c \
	src/commands/bench.c \
	src/commands/tune.c \
	src/commands/tokenize.c \
	src/commands/selftest.c

libmixtrain_a_SOURCES += $(command_sources) \
	src/commands/bench_data.c src/commands/command.c src/commands/compare_runs.c src/commands/compare_text.c \
	src/commands/class_plots.c src/commands/confusion.c src/commands/confusion_text.c \
	src/commands/predict_csv.c src/commands/predict_npz.c src/commands/predict_paths.c src/commands/table.c

# table.c gets the list above as a macro. Through a variable, Automake keeps its own rule for the object.
command_table = src/commands/table.$(OBJEXT)
$(command_table): Makefile
$(command_table): private DEFS += '-DMT_EACH_COMMAND(X)=$(patsubst src/commands/%.c,X(%),$(command_sources))'
