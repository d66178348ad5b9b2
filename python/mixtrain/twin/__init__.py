"""The models in PyTorch: the reference for the trainer's numbers, and the baseline for its speed.

    settings = mixtrain.twin.settings.read_settings(file)
    model = mixtrain.twin.model.build_model(settings)
    batch = mixtrain.twin.scenes.load_batch(files, settings)
    model(mixtrain.twin.packed.pack_batch(batch, settings))["loss"].backward()

That is a model of scenes; `mixtrain.twin.sequence` has the sequence mixer.
Parameters have the trainer's names. Autocast, the device and the thread count are the caller's.
"""
