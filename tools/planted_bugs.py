"""The bugs that tools/plant-bugs plants. A new bug is a new row.

A row names the tests that should catch it, quickest first: a file of `make check`, then any
arguments. Bugs in headers come last and together, since each rebuilds every kernel.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Edit:
    files: str  # a path, or a pattern
    old: str
    new: str
    everywhere: bool = False  # otherwise `old` must occur exactly once


class Bug:
    def __init__(self, name: str, tests: list[str], *edits: Edit) -> None:
        self.name, self.tests, self.edits = name, tests, edits

    def planted_in(self, source: Path) -> dict[Path, str]:
        """Return the new text of each file that changes. Raises ValueError if the row is out of date."""
        texts: dict[Path, str] = {}
        for edit in self.edits:
            current = {path: texts.get(path) or path.read_text() for path in source.glob(edit.files)}
            count = sum(text.count(edit.old) for text in current.values())
            if count == 0 or (count > 1 and not edit.everywhere):
                raise ValueError(f"{self.name}: {edit.files} has {edit.old!r} {count} times: update the row")
            for path, text in current.items():
                if edit.old in text:
                    texts[path] = text.replace(edit.old, edit.new)
        return texts


OPS = "tests/cuda/test_cuda"
ARENA = "tests/graph/test_arena"
GROUPS = "tests/graph/test_groups"
PROMISE = "tests/runtime/test_promise"
LARGE = "tests/cuda/test_large_offsets"
PARITY = "tests/models/test_parity.py ParityOnStandIn"
MACHINE_CODE = "tests/sass/test_machine_code.py OnSm90.test_fused_gradients_at_the_small_size"
EXCHANGE = "tests/cuda/test_exchange"
MACHINES = "tests/cuda/test_machines.py"

ENGINE = "src/runtime/engine.c"
BACKEND = "src/cuda/backend.c"
CHOICES = "src/cuda/choices.c"
GEMM = "src/cuda/gemm.c"
ACTIVATE = "src/cuda/kernels/activate.cu"
ACTIVATIONS = "src/cuda/kernels/activations.cuh"
ADALN = "src/cuda/kernels/adaln.cu"
ADAMW = "src/cuda/kernels/adamw.cu"
ATTENTION = "src/cuda/kernels/attention.cu"
COLUMN_SUMS = "src/cuda/kernels/column_sums.cu"
DECODING = "src/cuda/kernels/decoding.cu"
ELEMENTWISE = "src/cuda/kernels/elementwise.cu"
FLASH = "src/cuda/kernels/flash.cu"
FLASH_GRAD = "src/cuda/kernels/flash_grad.cu"
FLASH_PASS = "src/cuda/kernels/flash_pass.cuh"
FLASH_TILES = "src/cuda/kernels/flash_tiles.cuh"
LAUNCH = "src/cuda/kernels/launch.cuh"
MIXER = "src/cuda/kernels/mixer.cu"
MIXER_GRAD = "src/cuda/kernels/mixer_grad.cu"
NORM = "src/cuda/kernels/norm.cu"
NORM_ROWS = "src/cuda/kernels/norm_rows.cuh"
POOL = "src/cuda/kernels/pool.cu"
PTX = "src/cuda/kernels/ptx.cuh"
RESIDUAL = "src/cuda/kernels/residual.cu"
ROWS = "src/cuda/kernels/rows.cu"
SMALL_LINEAR = "src/cuda/kernels/small_linear.cu"
TILING = "src/cuda/kernels/tiling.cuh"
VALUES = "src/cuda/kernels/values.cuh"

# fmt: off
BUGS = [
    # Kernels
    Bug("missing-barrier", [PARITY],
        Edit(ROWS, "    __syncthreads();\n", "")),
    Bug("write-one-row-past-a-tensor", [PARITY],
        Edit(ROWS, "top + i < k.y_rows", "top + i <= k.y_rows")),
    Bug("read-of-unwritten-memory", [OPS],
        Edit(ROWS, "spot.at, spot.count, Vector{}", "spot.at, 0, Vector{}")),
    Bug("missing-barrier-before-tile-reuse", [PARITY],
        Edit(ATTENTION, "        __syncthreads();\n    }\n}", "    }\n}")),
    Bug("return-before-a-shuffle", [OPS],
        Edit(NORM_ROWS, "    Vector bias = ",
             "    if (tile.count <= 0)\n        return;\n    Vector bias = ")),
    Bug("32-bit-offset", [LARGE],
        Edit(TILING, "uint64_t{row} * cols + col", "row * cols + col")),
    Bug("dropout-keyed-by-micro-batch-row", [OPS],
        Edit("src/cuda/kernels/dropout.cuh", "key_of(identity[2 * element], identity[2 * element + 1])",
             "key_of(0, static_cast<int32_t>(element))")),
    Bug("flash-causal-mask-transposed", [OPS],
        Edit(FLASH_PASS, "key - first_query - lane_cols()", "first_query + lane_cols() - key")),
    Bug("flash-overflow-unnoticed", [OPS],
        Edit(FLASH, "    if (softmax.nears_overflow())", "    if (false)")),
    Bug("flash-mask-bit-of-another-key", [OPS],
        Edit(FLASH_PASS, "slot % 2 * 8 + 2 * warp", "slot % 2 * 8")),
    Bug("flash-dq-forgets-a-pass", [OPS],
        Edit(FLASH_PASS, "if (first_key > 0)", "if (first_key > TILES * TILE)")),
    Bug("flash-missing-barrier-between-passes", [OPS],
        Edit(FLASH_GRAD, "__syncthreads(); /* no warp still reads", "/* no warp still reads")),
    Bug("flash-bias-of-values-goes-to-keys", [OPS],
        Edit(FLASH_GRAD, "(which == DV ? k.width : 0)", "(which == DK ? k.width : 0)")),
    Bug("append-overwrites-the-first-token", [OPS],
        Edit(DECODING, "k.position + after) * k.cut.width", "after) * k.cut.width")),
    Bug("decoding-sees-the-empty-part-of-the-cache", [OPS],
        Edit(DECODING, "k.length = call->attributes.most_keys;", "k.length = kv.tokens;")),
    Bug("decoding-missing-barrier-before-the-warps-join", [OPS],
        Edit(DECODING, "    __syncthreads();\n", "")),
    Bug("residual-missing-barrier-between-sums", [OPS],
        Edit(NORM_ROWS, "        }\n        __syncthreads();\n    }", "        }\n    }")),
    Bug("residual-second-gradient-lost", [OPS],
        Edit(RESIDUAL, "i < OTHER_GRADIENTS", "i < 1")),
    Bug("row-masks-refilled-without-a-barrier", [OPS],
        Edit(TILING, "            if (spot.passed > 0)\n                __syncthreads();\n", "")),
    Bug("wide-norm-sums-the-first-part-again", [OPS],
        Edit(NORM, "for (int64_t row = begin; row < end", "for (int64_t row = 0; row < end")),
    Bug("swish-differentiated-as-gelu", [OPS],
        Edit(ACTIVATE, "swish.factor == 0", "swish.factor >= 0")),
    Bug("pool-leaves-out-a-share", [OPS],
        Edit(POOL, "distance < POOL_SHARES", "distance < POOL_SHARES / 2")),
    Bug("group-vectorised-as-its-first-call", [OPS],
        Edit(TILING, "if (of_call(member) != first)", "if (of_call(call) != first)")),
    Bug("mixer-swapped-fragment-index", [OPS],
        Edit(MIXER_GRAD, "{sums.biases[0], sums.biases[2]}", "{sums.biases[0], sums.biases[1]}")),
    Bug("mixer-chunk-overwrites-the-one-before", [OPS],
        Edit(MIXER, "chunk > 0 ? start.y :", "chunk < 0 ? start.y :")),
    Bug("mixer-padding-in-the-spare-columns", [OPS],
        Edit(MIXER_GRAD, "units, p.in, p.w1_cols}", "units, p.w1_cols, p.w1_cols}")),
    Bug("mixer-missing-barrier-before-the-output", [OPS],
        Edit(MIXER, "        __syncthreads();\n\n        if (k.dropout.is_on())",
             "        if (k.dropout.is_on())")),
    Bug("mixer-in-a-group-counts-blocks-from-the-grids-start", [OPS],
        Edit("src/cuda/kernels/mixer_call.cuh", "blockIdx.x - group.starts[member]", "blockIdx.x")),
    Bug("small-linear-reads-past-its-part", [OPS],
        Edit(SMALL_LINEAR, "(K_MAJOR ? k_end : from.lines)", "(K_MAJOR ? k_end + 1 : from.lines)")),
    Bug("small-linear-missing-barrier-before-the-result", [OPS],
        Edit(SMALL_LINEAR, "        __syncthreads();\n        write_tile", "        write_tile")),
    Bug("add-parts-overwrites-the-gradient", [OPS],
        Edit("src/cuda/kernels/parts.cu", "[first + value] += total", "[first + value] = total")),
    Bug("group-reuses-a-members-memory", [GROUPS],
        Edit("src/graph/arena.c", "last = mt_last_of_group(graph, n);", "last = n;")),
    Bug("deferred-sums-share-a-gradient-in-one-launch", [GROUPS],
        Edit("src/graph/defer_sums.c", "can = !mt_results_overlap(s, sum, &s.graph->nodes[n]);",
             "can = !mt_results_overlap(s, sum, &s.graph->nodes[0]);")),
    Bug("adaln-leaves-the-bias-unscaled", [OPS],
        Edit(ADALN, "fmaf(bias.at[i], scale.at[i], bias.at[i])", "bias.at[i]")),
    Bug("adaln-missing-barrier-between-runs", [OPS],
        Edit(ADALN, "    {\n        __syncthreads();\n", "    {\n")),
    Bug("chunk-spread-gives-padding-a-condition", [OPS],
        Edit(ADALN, "run.at < 0 ? 0 : k.cols - col);", "k.cols - col);")),
    Bug("chunk-sum-leaves-other-chunks-unwritten", [OPS],
        Edit(ADALN, "store_value(k.modulation,", "if (end > 0) store_value(k.modulation,")),
    Bug("times-of-a-missing-path", [OPS],
        Edit("src/cuda/kernels/noise.cu", "e < 0 ? mt_noising{} : k.noising_of(e)",
             "k.noising_of(mt_max(e, 0))")),
    Bug("intrusion-tries-only-the-first-segments", [OPS],
        Edit("src/cuda/kernels/geometry.cu", "first += WARP", "first = end")),

    # cuBLASLt
    Bug("wrong-leading-dimension", [PARITY],
        Edit(GEMM, "              view->cols);", "              mt_round_up(view->cols, 8));")),
    Bug("wrong-transpose-flag", [PARITY],
        Edit(GEMM, ".transpose_a = call->op == MT_OP_LINEAR,", ".transpose_a = !of_weight,")),
    Bug("weight-gradient-overwritten", [PARITY],
        Edit(GEMM, ".accumulate = of_weight,", ".accumulate = false,")),
    Bug("misaligned-bias-in-an-epilogue", [OPS],
        Edit(CHOICES, "problem.bias_alignment >= MT_LEAST_BIAS_ALIGNMENT", "problem.bias_alignment > 0")),
    Bug("tf32-by-accident", [PARITY],
        Edit(GEMM, "CUBLAS_COMPUTE_32F,",
             "gemm->problem.in_type == MT_F32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F,")),
    Bug("bias-pointer-of-another-layer", [PARITY],
        Edit(GEMM, "    if (gemm->fuses_bias)\n        MT_TRY(set_bias(lt, gemm, call, err));\n", "")),
    Bug("fp32-bias-under-bf16-output", [OPS],
        Edit("src/graph/ops/linear.c", "mt_parameter_as(s, bias, type)", "mt_parameter_as(s, bias, MT_F32)")),
    Bug("split-k-never-checked", [f"{MACHINES} -k split_k"],
        Edit(CHOICES, "(splits != 0 && splits != 1) || !has_run", "splits <= 1 && !has_run")),

    # Streams, graphs and the step
    Bug("synchronise-inside-capture", [PARITY],
        Edit(GEMM, "    if (refused)\n",
             "    cudaStreamSynchronize(on->queue.stream);\n    if (refused)\n")),
    Bug("learning-rate-frozen-by-capture", [f"{PARITY}.test_twenty_steps"],
        Edit(ENGINE, "mt_status mt_engine_start(", "float mt_rate;\n\nmt_status mt_engine_start("),
        Edit(ENGINE, "    return compile_all(",
             "    mt_rate = (float)engine->setup->config.learning_rate;\n    return compile_all("),
        Edit(ENGINE, "    memcpy(staged->buffer +",
             "    mt_rate = control.learning_rate;\n        memcpy(staged->buffer +"),
        Edit(ADAMW, "namespace\n{", 'extern "C" float mt_rate;\n\nnamespace\n{'),
        Edit(ADAMW, "    int64_t count;\n", "    float rate;\n    int64_t count;\n"),
        Edit(ADAMW, "{mt_values(out),", "{mt_rate, mt_values(out),"),
        Edit(ADAMW, "k.control->learning_rate", "k.rate")),
    Bug("staging-slot-reused-too-early", ["tests/runtime/test_invariance.py BackEnds"],
        Edit(ENGINE, "    mt_loader_give_back(batch->loader);\n", ""),
        Edit(ENGINE, "    engine->submitted++;\n",
             "    engine->submitted++;\n    mt_loader_give_back(batch->loader);\n")),
    Bug("event-recorded-before-the-copy", [PARITY],
        Edit(ENGINE, "    MT_TRY(backend->signal(engine->device, slot->fence, err));\n", ""),
        Edit(ENGINE, "    if (batch->snapshot) {\n",
             "    MT_TRY(backend->signal(engine->device, slot->fence, err));\n"
             "    if (batch->snapshot) {\n")),
    Bug("step-does-not-wait-for-its-batch", [PARITY],
        Edit(BACKEND, "cudaStreamWaitEvent(stream, gpu->batch_arrived, 0)", "cudaSuccess")),
    Bug("batch-overwrites-the-one-before", [f"{PARITY}.test_twenty_steps"],
        Edit(BACKEND, "cudaStreamWaitEvent(gpu->copy_stream, gpu->batch_moved, 0)", "cudaSuccess")),
    Bug("batch-copy-overlaps-nothing", [PROMISE],
        Edit(BACKEND, "cudaMemcpyHostToDevice, gpu->copy_stream)", "cudaMemcpyHostToDevice, stream)")),
    Bug("memset-on-the-default-stream", [PARITY],
        Edit(BACKEND, "cudaMemsetAsync(memory, 0, (size_t)bytes, stream_of(device))",
             "cudaMemsetAsync(memory, 0, (size_t)bytes, NULL)")),
    Bug("malloc-in-the-step", [PROMISE],
        Edit(BACKEND, "    return mt_cuda_status(cudaEventSynchronize(",
             '    char *name = NULL;\n    if (asprintf(&name, "fence %p", (void *)fence) > 0)\n'
             "        __builtin_free(name);\n    return mt_cuda_status(cudaEventSynchronize(")),
    Bug("synchronise-in-the-step", [PROMISE],
        Edit(BACKEND, "cudaEventSynchronize((cudaEvent_t)fence)",
             "cudaStreamSynchronize(stream_of(device))")),
    Bug("shards-added-out-of-rank-order", [EXCHANGE],
        Edit("src/cuda/exchange.c", "received + r * shard;", "received + (mt_world.count - r) * shard;")),
    Bug("nccl-not-warmed", [EXCHANGE],
        Edit(BACKEND, "zeros + values, shard_values, err)", "zeros + values, 64, err)")),
    Bug("launch-on-the-callers-card", [EXCHANGE],
        Edit(BACKEND, "    MT_TRY(use_card(device, err));\n    return mt_cuda_status(cudaGraphLaunch(",
             "    return mt_cuda_status(cudaGraphLaunch(")),
    Bug("error-code-ignored", [f"{MACHINES} -k any_failing_call"],
        Edit(BACKEND,
             'MT_CUDA_TRY(cudaGraphUpload(executable, stream_of(device)), "uploading a graph", err);',
             "cudaGraphUpload(executable, stream_of(device));")),
    Bug("output-placed-on-its-input", [ARENA],
        Edit("src/graph/arena.c", "p->first_node, p->last_node, p->bytes",
             "p->first_node, mt_max(p->first_node, p->last_node - 1), p->bytes")),

    # Headers
    Bug("flash-swapped-fragment-index", [OPS],
        Edit(FLASH_TILES, "weights[m].at, b[2], b[3]);", "weights[m].at, b[3], b[2]);")),
    Bug("flash-missing-cp-async-wait", [OPS],
        Edit(FLASH_TILES, "    copy_wait<0>();\n", "")),
    Bug("return-before-a-barrier", [OPS],
        Edit(COLUMN_SUMS, "    Vector sum = {};\n",
             "    if (tile.count <= 0)\n        return;\n    Vector sum = {};\n")),
    Bug("tanh-form-of-gelu", [PARITY],
        Edit(ACTIVATIONS, "-1e-06F));\n    return fmaf(-size, tail, fmaxf(x, 0.0F));",
             "-1e-06F));\n"
             "    return 0 * tail + x / (1 + expf(-1.5957691F * (x + 0.044715F * x * x * x)));")),
    Bug("misaligned-16-byte-load", [PARITY],
        Edit(VALUES, "% 16 == 0;", "% 8 == 0;")),
    Bug("ptx-swapped-operands", [MACHINE_CODE],
        Edit(PTX, '"r"(b0), "r"(b1));', '"r"(b1), "r"(b0));')),
    Bug("ptx-missing-trans", [MACHINE_CODE],
        Edit(PTX, "m8n8.x4.trans.shared", "m8n8.x4.shared")),
    Bug("ptx-wrong-signs-spread", [MACHINE_CODE],
        Edit(PTX, '"r"(a), "r"(b), "n"(', '"r"(b), "r"(a), "n"(')),
    Bug("ptx-wrong-copy-size", [MACHINE_CODE],
        Edit(PTX, "cp.async.cg.shared.global [%0], [%1], 16,", "cp.async.ca.shared.global [%0], [%1], 8,")),
    Bug("dynamic-shared-memory-without-opt-in", [OPS],
        Edit(LAUNCH, "cudaSuccess && shared_bytes > 0)", "cudaSuccess && shared_bytes > 99 * 1024)")),
    Bug("grid-y-above-65535", [LARGE],
        Edit(LAUNCH, "dim3(static_cast<unsigned>(blocks))", "dim3(1, static_cast<unsigned>(blocks))"),
        Edit("src/cuda/kernels/*.cu*", "blockIdx.x", "blockIdx.y", everywhere=True)),
]
# fmt: on
