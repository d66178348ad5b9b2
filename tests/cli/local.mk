TESTS += tests/cli/test_command_line.py
