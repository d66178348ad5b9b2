check_PROGRAMS += tests/cpu/test_cpu
TESTS += tests/cpu/test_cpu
