libmixtrain_a_SOURCES += \
	src/tokenizer/dct.c src/tokenizer/decode.c src/tokenizer/encode.c src/tokenizer/files.c \
	src/tokenizer/fit.c src/tokenizer/job.c src/tokenizer/job_files.c src/tokenizer/merge.c \
	src/tokenizer/symbols.c src/tokenizer/vocabulary.c
