check_PROGRAMS += tests/predict/test_predictor tests/predict/watched_example
TESTS += tests/predict/test_predictor tests/predict/test_example.py

counters = tests/support/allocations.c tests/support/file_calls.c
file_call_wraps = -Wl,--wrap=open,--wrap=openat,--wrap=read,--wrap=pread,--wrap=write,--wrap=pwrite \
	-Wl,--wrap=stat,--wrap=lstat,--wrap=fstat,--wrap=fstatat,--wrap=access,--wrap=faccessat \
	-Wl,--wrap=getcwd,--wrap=fopen,--wrap=opendir
counter_wraps = -Wl,--wrap=mmap,--wrap=mmap64 $(file_call_wraps)

tests_predict_watched_example_SOURCES = docs/examples/predict_from_memory.c tests/predict/watch_example.c \
	$(counters)
tests_predict_watched_example_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=0
tests_predict_watched_example_LDADD = $(trainer_LDADD)
tests_predict_watched_example_LDFLAGS = $(counter_wraps) -Wl,--wrap=mt_predictor_open,--wrap=mt_predictor_close

tests_predict_test_predictor_SOURCES = tests/predict/test_predictor.c tests/data/memory_cases.c $(counters)
if HAVE_GPUSIM
tests_predict_test_predictor_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=1
tests_predict_test_predictor_DEPENDENCIES = $(sim_suite_objects)
tests_predict_test_predictor_LDADD = $(sim_suite_ldadd)
tests_predict_test_predictor_LDFLAGS = $(sim_ldflags) $(counter_wraps)
else
tests_predict_test_predictor_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=0
tests_predict_test_predictor_LDADD = $(LDADD)
tests_predict_test_predictor_LDFLAGS = $(counter_wraps)
endif
