libmixtrain_a_SOURCES += \
	src/format/algorithm_file.c src/format/array.c src/format/array_scan.c src/format/array_table.c src/format/crc.c \
	src/format/column_names.c \
	src/format/csv.c src/format/csv_header.c src/format/dates.c src/format/describe.c src/format/events.c \
	src/format/fields.c src/format/file.c src/format/headings.c src/format/idx.c src/format/iso_time.c \
	src/format/json.c src/format/named_arrays.c src/format/npy.c src/format/npz.c src/format/npz_write.c \
	src/format/overwrite.c src/format/packed.c src/format/packed_write.c src/format/safetensors.c \
	src/format/safetensors_write.c src/format/series.c src/format/series_cells.c src/format/series_clock.c \
	src/format/series_grid.c src/format/series_header.c src/format/series_rows.c \
	src/format/series_time_columns.c src/format/splitter.c \
	src/format/step_table.c src/format/svg.c src/format/svg_page.c \
	src/format/text.c src/format/windows_path.c src/format/zip.c
libmixtrain_a_SOURCES += \
	src/format/exif.c src/format/image.c src/format/image_jpeg.c src/format/image_png.c src/format/resize.c
