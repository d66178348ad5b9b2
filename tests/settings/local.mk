check_PROGRAMS += tests/settings/test_settings
TESTS += tests/settings/test_settings
TESTS += tests/settings/test_saved_forms.py
