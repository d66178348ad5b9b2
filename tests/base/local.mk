check_PROGRAMS += tests/base/test_base tests/base/test_dropout_hash
TESTS += tests/base/test_base tests/base/test_dropout_hash
