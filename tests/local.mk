# A Check suite joins check_PROGRAMS and TESTS; the default LDADD gives it main() and the library.
