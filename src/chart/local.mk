libmixtrain_a_SOURCES += src/chart/axis.c src/chart/canvas.c src/chart/chart.c src/chart/curve.c src/chart/panel.c
