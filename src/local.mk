# The layers, in order: a folder includes only the headers of those before it.
# Headers need no listing: the distribution takes all of them.
include src/base/local.mk
include src/format/local.mk
include src/chart/local.mk
include src/settings/local.mk
include src/graph/local.mk
include src/cpu/local.mk
include src/cuda/local.mk
include src/opcheck/local.mk
include src/data/local.mk
include src/tokenizer/local.mk
include src/model/local.mk
include src/checkpoint/local.mk
include src/runtime/local.mk
include src/predict/local.mk
include src/train/local.mk
include src/selftest/local.mk
include src/commands/local.mk
include src/cli/local.mk
