"""The models of scenes in PyTorch: the reference for the trainer's numbers, and the baseline for its speed.

    settings = twin.settings.read_settings(file)
    model = twin.model.build_model(settings)
    batch = twin.scenes.load_batch(files, settings)
    model(twin.packed.pack_batch(batch, settings))["loss"].backward()

Parameters have the trainer's names. Autocast, the device and the thread count are the caller's.
"""
