# The first run of the packaged generator; docs/faces.md has the others. Bring the files of 3ddfa.
kimg: 190
model:
  generator:
    components: 8
    latent_dim: 256
    parts: {identity: 128, pose: 3, expression: 10, other: 115}
    part_components: {identity: 4, expression: 1, other: 3}
    channel_base: 2048
    channel_max: 256
    architecture: skip
    output_conv: false
    stem: true
    quiet_start: true
    mapping: {layers: 1, residual: false, self_attention: false, lr_multiplier: 0.1, normalize_global: false, shortcut: true}
    attention: {dropout: 0, min_resolution: 8, max_resolution: 32, position_dim: 32}
  discriminator: {channel_base: 1024, channel_max: 128}
  recipe:
    loss: anchored
    generator_lr: 0.01
    discriminator_lr: 0.003
    beta1: 0.5
    cooldown: 0.4
    r1_gamma: 0
    style_mixing: 0
    augment: none
    ema_kimg: 6
    ema_rampup: 0.05
  anchors:
    predictors: {identity: edgeface, pose: 3ddfa, expression: 3ddfa}
    appearance_signal: 65
    reconstruction: [5, 3, 1.5]
    identity: [4, 3, 2.5]
    plain: [0.125, 0.3]
    warm_up_kimg: 2
data: {resolution: 64, batch_size: 16, framing: fairface}
log: {every_kimg: 5}
samples: {every_kimg: 25}
quality: {every_kimg: 25, extractor: vit_small_patch14_dinov2.lvd142m@112, samples: 1000, real_samples: 1000}
attention: {every_kimg: null}
checkpoints: {every_kimg: 25}
