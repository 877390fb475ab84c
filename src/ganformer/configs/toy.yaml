# A 64 px GANformer of the built-in toy faces; the packaged generator is its result.
kimg: 160
model:
  generator: {channel_base: 2048, channel_max: 64}
  discriminator: {channel_base: 2048, channel_max: 64}
  recipe: {generator_lr: 0.0025, discriminator_lr: 0.0025, r1_gamma: 0.5, ema_kimg: 5, augment: none, component_balance: 0.1}
data: {path: toy, resolution: 64, batch_size: 16}
samples: {every_kimg: 10}
quality: {every_kimg: 25, extractor: pixels, samples: 2000, real_samples: 2000}
attention: {every_kimg: 50}
smile: {every_kimg: 50}
checkpoints: {every_kimg: 10}
