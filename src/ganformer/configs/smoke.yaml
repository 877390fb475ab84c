# The smallest run that goes through every phase. It takes seconds, and learns nothing.
kimg: 0.25
model:
  generator:
    components: 4
    latent_dim: 8
    channel_max: 8
    mapping: {layers: 2}
  discriminator: {channel_max: 8}
  recipe: {r1_interval: 4, path_length_weight: 2, component_mixing: 0.2, augment_probability: 0.2, augment_kimg: 10}
data: {resolution: 16, batch_size: 16}
log: {every_kimg: 0.1}
samples: {every_kimg: 0.5, count: 16}
quality: {every_kimg: 1, extractor: pixels, samples: 64, real_samples: 64, path_samples: 16}
attention: {every_kimg: 1, samples: 16, parser: none}
smile: {predictor: none}
checkpoints: {every_kimg: 0.25}
