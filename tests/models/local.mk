check_PROGRAMS += tests/models/augment_scene tests/models/test_forecasts tests/models/test_lanes
check_PROGRAMS += tests/models/test_planner_plan
TESTS += \
	tests/models/test_forecasts \
	tests/models/test_image_files.py \
	tests/models/test_image_packs.py \
	tests/models/test_lanes \
	tests/models/test_later_upstream.py \
	tests/models/test_offsets.py \
	tests/models/test_parity.py \
	tests/models/test_patch_files.py \
	tests/models/test_patch_mixer.py \
	tests/models/test_patch_recipe.py \
	tests/models/test_patch_sets.py \
	tests/models/test_planner.py \
	tests/models/test_planner_plan \
	tests/models/test_planner_recipe.py \
	tests/models/test_scenes.py \
	tests/models/test_series_output.py \
	tests/models/test_series.py \
	tests/models/test_sequence_mixer.py \
	tests/models/test_sequence_parity.py \
	tests/models/test_token_planner.py \
	tests/models/test_tracks.py \
	tests/models/test_tracks_in_the_wild.py \
	tests/models/test_upstream_cases.py \
	tests/models/test_without_futures.py

check_PROGRAMS += tests/models/test_smoothness
TESTS += tests/models/test_futures.py tests/models/test_plots.py tests/models/test_smoothness

check_PROGRAMS += tests/models/test_greedy_decoding
TESTS += tests/models/test_greedy_decoding

if HAVE_GPUSIM
check_PROGRAMS += tests/models/test_greedy_decoding_sim
TESTS += tests/models/test_greedy_decoding_sim
tests_models_test_greedy_decoding_sim_SOURCES = tests/models/test_greedy_decoding.c
tests_models_test_greedy_decoding_sim_CPPFLAGS = $(AM_CPPFLAGS) -DDEVICE='"cuda"'
tests_models_test_greedy_decoding_sim_DEPENDENCIES = $(sim_suite_objects)
tests_models_test_greedy_decoding_sim_LDADD = $(sim_suite_ldadd)
tests_models_test_greedy_decoding_sim_LDFLAGS = $(sim_ldflags)
endif
