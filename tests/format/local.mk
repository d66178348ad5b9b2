format_tests = \
	tests/format/test_array \
	tests/format/test_crc \
	tests/format/test_file \
	tests/format/test_image \
	tests/format/test_json \
	tests/format/test_npy \
	tests/format/test_npz \
	tests/format/test_packed \
	tests/format/test_safetensors \
	tests/format/test_series \
	tests/format/test_series_properties \
	tests/format/test_step_table
check_PROGRAMS += $(format_tests)
TESTS += $(format_tests)

# Suites elsewhere may use the builder too, as "format/builder.h".
tests_libsupport_a_SOURCES += tests/format/builder.c tests/format/builder.h
