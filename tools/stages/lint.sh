# shellcheck shell=bash
# The stages of tools/check that read the sources and run none of them.
# shellcheck disable=SC2154 # tools/check and tools/common.sh set the variables

python_linters=(ruff==0.17.8 mypy==2.5.0)
# Other versions of clang-format lay code out differently, and clang-tidy's checks change too.
llvm_version=14

# Print the command of an LLVM tool, installing it first if need be.
llvm_tool() {
    if have "$1-$llvm_version" || install_packages "$1-$llvm_version"; then
        command -v "$1-$llvm_version" && return
    fi
    say "$1 $llvm_version is not available; another version may disagree with the sources"
    have "$1" || install_packages "$1" || return
    command -v "$1"
}

# sources NAME-PATTERN...: print the project's files that match.
sources() {
    local pattern tests=(-false)
    for pattern; do
        tests+=(-o -name "$pattern")
    done
    find docs include src models python tests tools -type f \( "${tests[@]}" \) | sort
}

# scripts INTERPRETER: print the files whose first line names it.
scripts() {
    find .ci tools -type f -not -name '*.*' \
        -exec awk -v name="$1" 'FNR == 1 && /^#!/ && index($0, name) { print FILENAME }' {} +
}

list_sources() {
    mapfile -t c_files < <(sources '*.[ch]' '*.cc' '*.cpp' '*.hpp' '*.cu' '*.cuh')
    mapfile -t shell_files < <(sources '*.sh' && scripts bash)
    mapfile -t python_files < <(sources '*.py' && scripts python)
    mapfile -t typed_files < <(printf '%s\n' "${python_files[@]}" | grep -v '^tests/')
}

stage_format() {
    local clang_format status=0
    clang_format=$(llvm_tool clang-format)
    have shellcheck || install_packages shellcheck
    have mandoc || install_packages mandoc
    install_wheels "${python_linters[@]}" numpy # for its types
    list_sources
    mandoc -T lint -W warning src/cli/trainer.1 || status=1
    "$clang_format" --dry-run --Werror "${c_files[@]}" || status=1
    shellcheck --external-sources "${shell_files[@]}" || status=1
    "$venv/bin/ruff" check "${python_files[@]}" || status=1
    "$venv/bin/ruff" format --diff "${python_files[@]}" || status=1
    if ((${#typed_files[@]} > 0)); then
        "$venv/bin/mypy" --strict "${typed_files[@]}" || status=1
    fi
    ((status == 0)) || say "For findings about layout, run: tools/check reformat"
    return $status
}

stage_reformat() {
    local clang_format
    clang_format=$(llvm_tool clang-format)
    install_wheels "${python_linters[@]}"
    list_sources
    "$clang_format" -i "${c_files[@]}"
    "$venv/bin/ruff" format "${python_files[@]}"
}

# The stand-in's rule compiles the .cu files as host C++, so they are checked without nvcc.
stage_tidy() {
    CLANG_TIDY=$(llvm_tool clang-tidy)
    export CLANG_TIDY
    configure_build tidy "${one_arch[@]}" CC=gcc CXX=g++
    local rules
    rules=$(sources .clang-tidy | xargs cat .clang-tidy tools/tidy-as-compiler | cksum)
    if [[ $(cat build/tidy/rules 2>/dev/null) != "$rules" ]]; then
        find build/tidy -name '*.o' -delete
        echo "$rules" >build/tidy/rules
    fi
    # Alone first: if this ran configure again, it would take the variables below for compilers.
    make --silent -C build/tidy Makefile config.h
    local tidy=../../tools/tidy-as-compiler
    run_make --keep-going -C build/tidy test-programs \
        CC="$tidy gcc" CXX="$tidy g++" NVCC=true PYTHON=true AR=true RANLIB=true
}
