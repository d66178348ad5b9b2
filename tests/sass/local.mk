# The interpreter of nvcc's machine code. A program runs on it by linking X.o and X.listing.o for each X.cu,
# then $(sass_libraries), as for the stand-in. README.md is the guide to it.

check_LIBRARIES += tests/sass/libsass.a
tests_sass_libsass_a_SOURCES = \
	tests/sass/block.c tests/sass/decode.c tests/sass/listing.c tests/sass/parse_operand.c \
	tests/sass/recorder.c tests/sass/runtime.c tests/sass/cost/sample.c tests/sass/cost/timing.c \
	tests/sass/instructions/collective.c tests/sass/instructions/control.c \
	tests/sass/instructions/conversion.c tests/sass/instructions/float.c tests/sass/instructions/integer.c \
	tests/sass/instructions/logic.c tests/sass/instructions/memory.c tests/sass/instructions/move.c \
	tests/sass/instructions/packed.c tests/sass/instructions/tensor_core.c
# Its speed is that of its loops over 32 lanes, which need -O3 whatever the user's flags. The tuning makes
# GCC copy rows with vectors as wide as those that then read them, which avoids a stall on each.
tests_sass_libsass_a_CFLAGS = $(AM_CFLAGS) -fno-math-errno -fno-trapping-math $(sass_instruction_flags)
tests/sass/%.o: override CFLAGS += -O3
if HAVE_X86
sass_instruction_flags = -mavx2 -mfma -mtune=skylake-avx512
endif
sass_libraries = tests/sass/libsass.a tests/gpusim/libgpusim.a

%.listing.o: %.o $(srcdir)/tests/sass/make_listing.py
	$(AM_V_GEN)$(PYTHON) -B $(srcdir)/tests/sass/make_listing.py '$(CUOBJDUMP)' $< $(SASS_ARCHS) >$(@:.o=.s) && \
		$(CC) -c -o $@ $(@:.o=.s); status=$$?; rm -f $(@:.o=.s); exit $$status
CLEANFILES += $(wildcard $(addsuffix /*.listing.o,$(code_folders)))

sass_listings = $(cuda_kernels:.cu=.listing.o)
sass_objects = $(sass_listings) $(tests_libsimguards_a_OBJECTS) libmixtrain.a $(sass_libraries)

EXTRA_PROGRAMS += tests/trainer-sass
tests_trainer_sass_SOURCES = $(cli_sources)
tests_trainer_sass_DEPENDENCIES = $(sass_objects)
tests_trainer_sass_LDADD = $(sass_objects) $(MT_LIBS) $(MPI_LIBS) $(GPUSIM_LIBS)
tests_trainer_sass_LDFLAGS = $(sim_ldflags)
CLEANFILES += tests/trainer-sass$(EXEEXT)

# `make promise-on-sass` runs the suite of test_promise.c on the machine code. `make check` does not.
EXTRA_PROGRAMS += tests/sass/promise
tests_sass_promise_SOURCES =
tests_sass_promise_DEPENDENCIES = $(tests_runtime_test_promise_OBJECTS) tests/libsupport.a $(sass_objects)
tests_sass_promise_LDADD = $(tests_sass_promise_DEPENDENCIES) $(MT_LIBS) $(GPUSIM_LIBS) $(CHECK_LIBS)
tests_sass_promise_LDFLAGS = $(sim_ldflags) $(promise_wraps)
CLEANFILES += tests/sass/promise$(EXEEXT)

PHONY_TARGETS += promise-on-sass
promise-on-sass: tests/sass/promise$(EXEEXT)
	$(AM_TESTS_ENVIRONMENT) tests/sass/promise$(EXEEXT)

# What tools/gpu-cost runs. Its run path finds the libraries of a bundle.
EXTRA_PROGRAMS += tests/sass/count-step
tests_sass_count_step_SOURCES = tests/sass/cost/count_calls.c tests/sass/cost/count_step.c src/cli/arguments.c
tests_sass_count_step_DEPENDENCIES = $(sass_listings) libmixtrain.a $(sass_libraries)
tests_sass_count_step_LDADD = $(tests_sass_count_step_DEPENDENCIES) $(MT_LIBS) $(GPUSIM_LIBS)
tests_sass_count_step_LDFLAGS = $(GPUSIM_LDFLAGS) -Wl,--wrap=cudaLaunchKernel,--wrap=cudaMemsetAsync \
	-Wl,-rpath,'$$ORIGIN/../../lib'
CLEANFILES += tests/sass/count-step$(EXEEXT)

EXTRA_PROGRAMS += tests/sass/tests/test_sass
tests_sass_tests_test_sass_SOURCES = tests/sass/tests/cost_test.c tests/sass/tests/decode_test.c \
	tests/sass/tests/harness.c tests/sass/tests/kernels.cu tests/sass/tests/operation_test.c \
	tests/sass/tests/operations.def tests/sass/tests/warp_test.c
tests_sass_tests_test_sass_DEPENDENCIES = tests/sass/tests/kernels.listing.o $(sass_listings) \
	$(sass_libraries) tests/libsupport.a
tests_sass_tests_test_sass_LDADD = $(tests_sass_tests_test_sass_DEPENDENCIES) $(CHECK_LIBS) $(GPUSIM_LIBS)
tests_sass_tests_test_sass_LDFLAGS = $(GPUSIM_LDFLAGS)

# Without cuobjdump the programs above are not built, and the tests in Python count as skipped.
TESTS += $(sass_tests)
sass_tests = tests/sass/test_gpu_cost.py tests/sass/test_machine_code.py
if HAVE_SASS
check_PROGRAMS += tests/trainer-sass tests/sass/count-step tests/sass/tests/test_sass
sass_tests += tests/sass/tests/test_sass
endif

# For `tools/check fuzz`. It does not wrap dlsym, which Clang's sanitizers call before they are ready.
EXTRA_PROGRAMS += tests/sass/tests/fuzzer
tests_sass_tests_fuzzer_SOURCES = tests/sass/tests/fuzzer.c
tests_sass_tests_fuzzer_DEPENDENCIES = $(sass_libraries)
tests_sass_tests_fuzzer_LDADD = $(sass_libraries) $(GPUSIM_LIBS)
tests_sass_tests_fuzzer_LDFLAGS = -pthread -fsanitize=fuzzer
