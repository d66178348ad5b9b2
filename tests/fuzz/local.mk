fuzz_targets = tests/fuzz/arrays.c tests/fuzz/common.c tests/fuzz/packs.c tests/fuzz/tables.c tests/fuzz/texts.c

check_PROGRAMS += tests/fuzz/test_targets
TESTS += tests/fuzz/test_targets
tests_fuzz_test_targets_SOURCES = tests/fuzz/test_targets.c $(fuzz_targets)

# Needs Clang, and a library built with -fsanitize=fuzzer-no-link.
EXTRA_PROGRAMS += tests/fuzz/fuzzer
tests_fuzz_fuzzer_SOURCES = tests/fuzz/fuzzer.c $(fuzz_targets)
tests_fuzz_fuzzer_LDADD = $(trainer_LDADD)
tests_fuzz_fuzzer_LDFLAGS = -fsanitize=fuzzer
