check_PROGRAMS += tests/base/test_base
TESTS += tests/base/test_base
