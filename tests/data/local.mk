TESTS += tests/data/test_finding_files.py tests/data/test_lists.py tests/data/test_sequences.py
data_tests = \
	tests/data/test_buckets \
	tests/data/test_collate \
	tests/data/test_loader \
	tests/data/test_mix \
	tests/data/test_rank_shares \
	tests/data/test_ring \
	tests/data/test_set \
	tests/data/test_watch
check_PROGRAMS += $(data_tests)
TESTS += $(data_tests) tests/data/test_packed_sets.py
tests_data_test_buckets_SOURCES = tests/data/test_buckets.c tests/data/toy_data.c
tests_data_test_loader_SOURCES = tests/data/test_loader.c tests/data/toy_data.c
tests_data_test_rank_shares_SOURCES = tests/data/test_rank_shares.c tests/data/toy_data.c
tests_data_test_ring_SOURCES = tests/data/test_ring.c tests/data/toy_data.c

check_PROGRAMS += tests/data/test_array_set
TESTS += tests/data/test_array_set
tests_data_test_array_set_SOURCES = tests/data/test_array_set.c tests/data/memory_cases.c tests/support/allocations.c
tests_data_test_array_set_LDFLAGS = -Wl,--wrap=mmap,--wrap=mmap64
tests_data_test_array_set_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=0
