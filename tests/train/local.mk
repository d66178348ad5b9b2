check_PROGRAMS += tests/train/test_api
TESTS += tests/train/test_api tests/train/test_faults.py tests/train/test_resume.py tests/train/test_training.py
check_PROGRAMS += tests/train/test_host
TESTS += tests/train/test_host tests/train/test_outages.py

if HAVE_GPUSIM
check_PROGRAMS += tests/train/test_api_sim
TESTS += tests/train/test_api_sim
tests_train_test_api_sim_SOURCES = tests/train/test_api.c
tests_train_test_api_sim_CPPFLAGS = $(AM_CPPFLAGS) -DDEVICE='"cuda"'
tests_train_test_api_sim_DEPENDENCIES = $(sim_suite_objects)
tests_train_test_api_sim_LDADD = $(sim_suite_ldadd)
tests_train_test_api_sim_LDFLAGS = $(sim_ldflags)
endif
TESTS += tests/train/test_going_on.py

check_PROGRAMS += tests/train/test_data_wait
TESTS += tests/train/test_data_wait tests/train/test_slow_data.py

check_PROGRAMS += tests/train/test_memory_sets
TESTS += tests/train/test_memory_sets
tests_train_test_memory_sets_SOURCES = tests/train/test_memory_sets.c tests/data/memory_cases.c
TESTS += tests/train/test_chart.py
TESTS += tests/train/test_freezing.py tests/train/test_validation.py
TESTS += tests/train/test_ranks.py tests/train/test_rank_faults.py
