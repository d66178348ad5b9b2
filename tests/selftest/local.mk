check_PROGRAMS += tests/selftest/test_selftest
TESTS += tests/selftest/test_selftest

if HAVE_GPUSIM
TESTS += tests/selftest/test_selftest_command.sh
endif
