# GAN-Control's first phase on the packaged generator, for pose and smile. Set data.path to photos in its framing.
task: control
init_from: faces
kimg: 12
model:
  discriminator: {channel_base: 1024, channel_max: 64}
  recipe: {
    loss: relativistic, generator_lr: 0.001, discriminator_lr: 0.004, cooldown: 0.5, ema_kimg: 1, augment: none,
    style_mixing: 0
  }
  control:
    predictors: {identity: steering, pose: faces, expression: faces}
    seeding: 0
data: {resolution: 64, batch_size: 16, framing: fairface}
samples: {every_kimg: 4}
quality: {every_kimg: 3, extractor: vit_small_patch14_dinov2.lvd142m@112, samples: 500, real_samples: 1000}
control: {every_kimg: null}
attention: {every_kimg: null}
smile: {every_kimg: null}
