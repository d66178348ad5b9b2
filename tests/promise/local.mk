check_PROGRAMS += tests/promise/test_promise
TESTS += tests/promise/test_promise
tests_promise_test_promise_SOURCES = tests/promise/allocations.c tests/promise/test_promise.c
promise_wraps = -Wl,--wrap=mmap,--wrap=mmap64,--wrap=mt_engine_submit

if HAVE_GPUSIM
tests_promise_test_promise_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=1
tests_promise_test_promise_DEPENDENCIES = tests/libsupport.a $(sim_objects)
tests_promise_test_promise_LDADD = tests/libsupport.a $(sim_ldadd) $(CHECK_LIBS)
tests_promise_test_promise_LDFLAGS = $(sim_ldflags) $(promise_wraps)
else
tests_promise_test_promise_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=0
tests_promise_test_promise_LDADD = $(LDADD)
tests_promise_test_promise_LDFLAGS = $(promise_wraps)
endif
