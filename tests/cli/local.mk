TESTS += tests/cli/test_command_line.py tests/cli/test_help.py tests/cli/test_terminal.py tests/cli/test_launcher.py \
	tests/cli/test_readme.py
