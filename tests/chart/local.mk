check_PROGRAMS += tests/chart/test_scales
TESTS += tests/chart/test_scales tests/chart/test_drawing.py
