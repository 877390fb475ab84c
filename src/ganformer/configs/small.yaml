# A 32 px GANformer that a laptop can train on real faces.
kimg: 200
model:
  generator: {channel_max: 64}
  discriminator: {channel_max: 64}
  recipe: {generator_lr: 0.0025, discriminator_lr: 0.0025, r1_gamma: 0.1, ema_kimg: 5}
data: {resolution: 32, batch_size: 16}
samples: {every_kimg: 10}
quality: {every_kimg: 25, extractor: resnet18.a1_in1k, samples: 2000, real_samples: 5000}
checkpoints: {every_kimg: 25}
