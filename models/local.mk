# Model sources join libmixtrain_a_SOURCES. Their settings, models/*/*.json, need no listing.
