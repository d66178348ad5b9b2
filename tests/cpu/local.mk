check_PROGRAMS += tests/cpu/test_cpu tests/cpu/test_functions tests/cpu/test_kept_panels
TESTS += tests/cpu/test_cpu tests/cpu/test_functions tests/cpu/test_kept_panels

## Programs on an emulated processor with AVX512-BF16. Its objects come before the library, so the library's
## own are not linked.

check_LIBRARIES += tests/cpu/libemulated.a
tests_cpu_libemulated_a_SOURCES = $(gemm_kernels) tests/cpu/emulated_isa.c tests/cpu/emulated_processor.c
tests_cpu_libemulated_a_CFLAGS = $(AM_CFLAGS) -Wno-psabi -DMT_ISA=avx512_bf16 -DMT_BF16_DOT=1 \
	-DMT_ISA_HEADER='"cpu/emulated_isa.h"'
emulated_objects = $(tests_cpu_libemulated_a_OBJECTS)
emulated_suite_objects = $(emulated_objects) tests/libsupport.a libmixtrain.a

check_PROGRAMS += tests/trainer-bf16 tests/cpu/test_cpu_emulated
TESTS += tests/cpu/test_cpu_emulated tests/cpu/test_instructions.py
tests_trainer_bf16_SOURCES = $(cli_sources)
tests_trainer_bf16_DEPENDENCIES = $(emulated_objects) libmixtrain.a
tests_trainer_bf16_LDADD = $(emulated_objects) $(trainer_LDADD)
tests_cpu_test_cpu_emulated_SOURCES = tests/cpu/test_cpu.c
tests_cpu_test_cpu_emulated_CPPFLAGS = $(AM_CPPFLAGS) -DIS_EMULATED=1
tests_cpu_test_cpu_emulated_DEPENDENCIES = $(emulated_suite_objects)
tests_cpu_test_cpu_emulated_LDADD = $(emulated_objects) $(LDADD)

check_PROGRAMS += tests/cpu/test_promise_emulated
TESTS += tests/cpu/test_promise_emulated
tests_cpu_test_promise_emulated_SOURCES = $(tests_runtime_test_promise_SOURCES)
tests_cpu_test_promise_emulated_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=0 -DIS_EMULATED=1
tests_cpu_test_promise_emulated_DEPENDENCIES = $(emulated_suite_objects)
tests_cpu_test_promise_emulated_LDADD = $(emulated_objects) $(LDADD)
tests_cpu_test_promise_emulated_LDFLAGS = $(promise_wraps)
