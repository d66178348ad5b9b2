check_PROGRAMS += tests/model/test_example_model
TESTS += tests/model/test_example_model tests/model/test_manual.py
tests_model_test_example_model_SOURCES = tests/model/example_model.c tests/model/test_example_model.c
check_PROGRAMS += tests/model/test_usage
TESTS += tests/model/test_usage tests/model/test_unused_keys.py
