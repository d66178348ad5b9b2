libmixtrain_a_SOURCES += \
	models/diffusion_planner/agents.c models/diffusion_planner/augment.c models/diffusion_planner/boxes.c \
	models/diffusion_planner/config.c models/diffusion_planner/denoiser.c models/diffusion_planner/files.c \
	models/diffusion_planner/graph.c models/diffusion_planner/metrics.c models/diffusion_planner/model.c \
	models/diffusion_planner/path_metrics.c models/diffusion_planner/smoothness.c \
	models/diffusion_planner/sampler.c models/diffusion_planner/schedule.c \
	models/diffusion_planner/pooling.c models/diffusion_planner/kinematics.c \
	models/diffusion_planner/offsets.c models/diffusion_planner/smoothing.c models/diffusion_planner/upstream.c
