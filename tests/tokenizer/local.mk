check_PROGRAMS += tests/tokenizer/test_codec tests/tokenizer/test_stages
TESTS += tests/tokenizer/test_codec tests/tokenizer/test_stages
tests_tokenizer_test_codec_SOURCES = tests/support/allocations.c tests/tokenizer/test_codec.c
tests_tokenizer_test_codec_CPPFLAGS = $(AM_CPPFLAGS) -DWITH_STAND_IN=0
tests_tokenizer_test_codec_LDFLAGS = -Wl,--wrap=mmap,--wrap=mmap64
