TESTS += tests/runtime/test_advice.py
check_PROGRAMS += tests/runtime/test_promise
TESTS += tests/runtime/test_promise tests/runtime/test_fusion.py tests/runtime/test_invariance.py
TESTS += tests/runtime/test_fusion_report.py
TESTS += tests/runtime/test_host_memory.py tests/runtime/test_split.py tests/runtime/test_start_up.py
tests_runtime_test_promise_SOURCES = tests/support/allocations.c tests/data/memory_cases.c tests/runtime/test_promise.c
promise_wraps = -Wl,--wrap=mmap,--wrap=mmap64,--wrap=mt_engine_submit

if HAVE_GPUSIM
tests_runtime_test_promise_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=1
tests_runtime_test_promise_DEPENDENCIES = $(sim_suite_objects)
tests_runtime_test_promise_LDADD = $(sim_suite_ldadd)
tests_runtime_test_promise_LDFLAGS = $(sim_ldflags) $(promise_wraps)
else
tests_runtime_test_promise_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=0
tests_runtime_test_promise_LDADD = $(LDADD)
tests_runtime_test_promise_LDFLAGS = $(promise_wraps)
endif
