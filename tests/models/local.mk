check_PROGRAMS += tests/models/augment_scene tests/models/test_forecasts tests/models/test_lanes
check_PROGRAMS += tests/models/test_planner_plan
TESTS += \
	tests/models/test_forecasts \
	tests/models/test_lanes \
	tests/models/test_parity.py \
	tests/models/test_patch_files.py \
	tests/models/test_patch_mixer.py \
	tests/models/test_patch_sets.py \
	tests/models/test_planner.py \
	tests/models/test_planner_plan \
	tests/models/test_planner_recipe.py \
	tests/models/test_scenes.py \
	tests/models/test_token_planner.py \
	tests/models/test_tracks.py \
	tests/models/test_tracks_in_the_wild.py \
	tests/models/test_upstream_cases.py
