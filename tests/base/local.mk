check_PROGRAMS += tests/base/test_base tests/base/test_dropout_hash tests/base/test_streaming
TESTS += tests/base/test_base tests/base/test_dropout_hash tests/base/test_streaming
