# A 64 px GANformer of the built-in toy faces.
kimg: 2000
model:
  generator: {channel_base: 2048, channel_max: 64}
  discriminator: {channel_base: 2048, channel_max: 64}
  recipe: {generator_lr: 0.0025, discriminator_lr: 0.0025, r1_gamma: 0.5, augment: none}
data: {path: toy, resolution: 64, batch_size: 32}
samples: {every_kimg: 50}
quality: {every_kimg: 100, extractor: pixels, samples: 2000, real_samples: 2000}
