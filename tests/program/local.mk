# The program as a whole, and the parts that no op test reaches.

program_suites = \
	tests/settings/test_settings \
	tests/program/test_api \
	tests/program/test_buckets \
	tests/program/test_loader \
	tests/program/test_collate \
	tests/program/test_set
check_PROGRAMS += $(program_suites) tests/program/augment_scene
tests_program_test_buckets_SOURCES = tests/program/test_buckets.c tests/program/toy_data.c
tests_program_test_loader_SOURCES = tests/program/test_loader.c tests/program/toy_data.c

# These run trainer, and tests/trainer-sim where it is built.
TESTS += $(program_suites) \
	tests/program/test_bench.py tests/program/test_command_line.py \
	tests/program/test_faults.py \
	tests/program/test_fusion.py \
	tests/program/test_installed.py \
	tests/program/test_invariance.py \
	tests/program/test_loader_figures.py \
	tests/program/test_outputs.py \
	tests/program/test_packed_sets.py \
	tests/program/test_parity.py \
	tests/program/test_patch_files.py \
	tests/program/test_patch_mixer.py \
	tests/program/test_planner.py \
	tests/program/test_planner_recipe.py \
	tests/program/test_resume.py \
	tests/program/test_run_files.py \
	tests/program/test_scenes.py \
	tests/program/test_token_planner.py \
	tests/program/test_tokenize.py \
	tests/program/test_tracks.py \
	tests/program/test_training.py \
	tests/program/test_upstream_cases.py

if HAVE_GPUSIM
check_PROGRAMS += tests/program/test_api_sim
TESTS += tests/program/test_api_sim
tests_program_test_api_sim_SOURCES = tests/program/test_api.c
tests_program_test_api_sim_CPPFLAGS = $(AM_CPPFLAGS) -DDEVICE='"cuda"'
tests_program_test_api_sim_DEPENDENCIES = tests/libsupport.a $(sim_objects)
tests_program_test_api_sim_LDADD = tests/libsupport.a $(sim_ldadd) $(CHECK_LIBS)
tests_program_test_api_sim_LDFLAGS = $(sim_ldflags)
endif
