#!/usr/bin/env bash
# The selftest command under the GPU stand-in: its table, its JSON and its exit status.
set -euo pipefail

trainer=${MT_BUILD_DIR:-$PWD}/tests/trainer-sim

# Usage: expect STATUS PATTERN ARGUMENT...; the pattern must match a line of either output.
expect() {
    local wanted=$1 pattern=$2 status=0 output
    shift 2
    output=$("$trainer" selftest "$@" 2>&1) || status=$?
    if ((status != wanted)) || ! grep -Eq -- "$pattern" <<<"$output"; then
        printf '%s\n' "$output" "selftest $*: status $status; expected $wanted and /$pattern/" >&2
        exit 1
    fi
}

# Each model trains twice, and one start-up check serves both runs.
passed=$(mktemp -d)
trap 'rm -r "$passed"' EXIT
MT_PASSED_MINIATURES=$passed expect 0 '^[1-9][0-9]{2,} passed, 0 failed$' --device cuda

check='\{"name": "[^"]+", "precision": "(fp32|bf16)", "error": [-+.e0-9]+, "limit": [-+.e0-9]+, '
check+='"passed": true, "note": ""\}'
expect 0 '^\{"device": "CPU[^"]*", "checks": \['"($check, )+$check"'\], "passed": [0-9]+, "failed": 0\}$' \
    --device cpu --json

# The card opens, but has no room for an arena.
GPUSIM_MEMORY=8M expect 1 '^adamw.* FAILED: .*8 MiB free' --device cuda
GPUSIM_MEMORY=8M expect 1 '"error": null, "limit": 0, "passed": false, "note": "[^"]+"' --device cuda --json
GPUSIM_MACHINE=no_driver expect 1 '^trainer: device cuda: .*driver' --device cuda
expect 2 'unknown key "devise"' --devise cuda
