# shellcheck shell=bash
# The stages of tools/check that build with this machine's toolchain, and test.
# shellcheck disable=SC2154 # tools/check and tools/common.sh set the variables

stage_configure() {
    configure_check
}

stage_kernels() {
    needs_cuobjdump
    configure_check
    run_make -C build/check kernel-limits
}

stage_test() {
    configure_check
    make_and_test build/check
}

stage_thorough() {
    MT_THOROUGH=1 stage_test
}

stage_sanitize() {
    # On a machine with a GPU, the driver maps memory where AddressSanitizer keeps a gap.
    export ASAN_OPTIONS=protect_shadow_gap=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
    export UBSAN_OPTIONS=print_stacktrace=1${UBSAN_OPTIONS:+:$UBSAN_OPTIONS}
    build_and_test sanitize "${one_arch[@]}" --enable-sanitizers
}

thread_options=(--without-cuda --enable-sanitizers=thread)
# By name alone, without folder or suffix.
threaded_tests=(test_base test_loader test_api test_invariance test_predictor)

stage_threads() {
    build_and_test threads "${thread_options[@]}"
}

stage_brief_threads() {
    local name test tests=()
    for name in "${threaded_tests[@]}"; do
        test=$(listed_tests | grep -E "/$name(\.|$)") || die "there is no test $name: update threaded_tests"
        tests+=("$test")
    done
    configure_build threads "${thread_options[@]}" --enable-werror
    run_make -C build/threads
    test_only build/threads "${tests[*]}"
}

stage_cpu() {
    build_and_test cpu --without-cuda
}

stage_clang() {
    have clang || install_packages clang
    build_and_test clang "${one_arch[@]}" CC=clang
}

stage_archs() {
    configure_build archs "${cuda_options[@]}" --enable-werror
    run_make -C build/archs
    needs_cuobjdump
    run_make -C build/archs kernel-limits
}

stage_faults() {
    needs_cuda
    configure_check
    run_make -C build/check tests/trainer-sim
    MT_EVERY_CALL=1 run_scripts python3 tests/cuda/test_machines.py
}

stage_promise() {
    needs_cuobjdump
    configure_check
    grep -q 'SASS tests  *yes' build/check/configure.out || skip_stage "this build cannot run its machine code"
    local log=build/check/promise-on-sass.log result=PASS
    MT_THOROUGH=1 run_make -C build/check promise-on-sass 2>&1 | tee "$log" || result=FAIL
    count_test "$log" "$result"
    [[ $result == PASS ]]
}

stage_ranks() {
    install_packages libopenmpi-dev openmpi-bin binutils
    configure_check
    run_make -C build/check trainer
    configure_build mpi "${one_arch[@]}" --with-mpi --enable-werror CFLAGS=-O2 CXXFLAGS=-O2
    # The tidy stage builds without MPI, and so leaves this file out.
    # shellcheck disable=SC2046 # the flags are several words
    "$(llvm_tool clang-tidy)" --quiet src/cli/mpi.c -- -std=c11 -D_GNU_SOURCE -Isrc -Iinclude \
        $(pkg-config --cflags mpi-c | sed 's/-I/-isystem /g')
    run_make -C build/mpi
    $gpu_code_untested || run_make -C build/mpi tests/trainer-sim
    MT_THOROUGH=1 MT_TRAINER_WITHOUT_MPI=$PWD/build/check/trainer \
        test_only build/mpi "$(listed_tests | grep 'rank.*\.py$' | xargs)"
}

stage_pytorch() {
    install_wheels numpy safetensors torch timm onnx onnxruntime scipy einops tqdm
    configure_check
    run_make -C build/check trainer libmixtrain.so tests/models/augment_scene
    run_scripts "$venv/bin/python" tests/models/with_pytorch.py tests/models/with_timm.py \
        tests/models/with_later_upstream.py tests/models/with_twin.py tests/python/with_pytorch_data.py
}

stage_wheel() {
    install_packages git autoconf automake
    install_wheels 'pip>=22.3' numpy build auditwheel patchelf ipykernel safetensors torch onnx
    configure_check
    run_make -C build/check trainer
    MT_WHEEL_NVCC=$($gpu_code_untested || echo "$nvcc") JOBS=$(job_count) \
        run_scripts "$venv/bin/python" tests/python/with_pip.py
}

stage_python() {
    install_wheels numpy safetensors scipy tensorboard tokenizers
    configure_check
    run_make -C build/check trainer
    run_scripts "$venv/bin/python" tests/format/with_python_readers.py tests/tokenizer/with_tokenizers.py
}

# fuzz TARGET SEED-FILE...: what it finds goes to build/fuzz/TARGET, and any crash beside that.
fuzz() {
    local corpus=build/fuzz/$1
    mkdir -p "$corpus"
    cp "${@:2}" "$corpus"
    MT_FUZZ=$1 "${FUZZER:-build/fuzz/tests/fuzz/fuzzer}" "$corpus" -max_total_time="${FUZZ_SECONDS:-600}" \
        -timeout=10 -malloc_limit_mb=1024 -artifact_prefix="$corpus-" 2>"$corpus.log" ||
        { tail -n 50 "$corpus.log" && return 1; }
    say "$1: $(tail -n 1 "$corpus.log")"
    count_pass
}

stage_fuzz() {
    install_packages clang libclang-rt-dev
    configure_build fuzz --without-cuda --enable-sanitizers CC=clang "CFLAGS=-g -O1 -fsanitize=fuzzer-no-link"
    run_make -C build/fuzz config.h
    run_make -C build/fuzz tests/fuzz/fuzzer
    local data=tests/format/data case=tests/fixtures/case status=0
    { fuzz zip "$data"/*.npz && fuzz npy "$data"/*.npy && fuzz idx "$data"/*.idx* &&
        fuzz series tests/fixtures/series-* &&
        fuzz image "$data"/*.png "$data"/*.jpg && fuzz image_pack tests/fixtures/*.pack &&
        fuzz tokenizer tests/fixtures/action_tokenizer.json && fuzz log tests/fixtures/run-*/train_log.tsv; } &
    fuzz safetensors "$data"/*.safetensors "$case"/checkpoint-*.safetensors && fuzz packed "$case"/*.pack &&
        fuzz tracks tests/fixtures/tracks* && fuzz list tests/fixtures/mix.json &&
        fuzz sequence "$data"/sequence.npz && fuzz prefixes tests/fixtures/prefixes.txt || status=1
    wait $! && ((status == 0)) && fuzz_decoder
}

stage_brief_fuzz() {
    FUZZ_SECONDS=10 stage_fuzz
}

# The interpreter needs CUDA's headers, so it has a build of its own.
fuzz_decoder() {
    needs_cuda
    configure_build fuzz-sass "${one_arch[@]}" --enable-sanitizers CC=clang "CFLAGS=-g -fsanitize=fuzzer-no-link" &&
        run_make -C build/fuzz-sass config.h && run_make -C build/fuzz-sass tests/sass/tests/fuzzer &&
        FUZZER=build/fuzz-sass/tests/sass/tests/fuzzer fuzz sass tests/sass/tests/fuzz_seeds.txt
}

# plant_bugs [NAME]...: all of them if none is named.
plant_bugs() {
    needs_cuda
    install_packages autoconf automake
    NVCC=$nvcc PATH=$PATH:$PWD/build/cuobjdump/nvidia/cu13/bin python3 -B tools/plant-bugs "$@"
    count_pass
}

stage_bugs() {
    plant_bugs
}

# One each in a kernel, a call of cuBLASLt, the step and the arena plan. None is in a header, so no bug
# rebuilds more than one file.
brief_bugs=(missing-barrier weight-gradient-overwritten malloc-in-the-step output-placed-on-its-input)

stage_brief_bugs() {
    plant_bugs "${brief_bugs[@]}"
}
