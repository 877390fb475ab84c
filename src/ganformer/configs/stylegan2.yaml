# StyleGAN2-ADA, as its paper trains it at 256 px.
kimg: 25000
model:
  generator:
    components: 0
    latent_dim: 512
    channel_base: 16384
    architecture: skip
    output_conv: false
    mapping: {layers: 8, residual: false}
  discriminator: {channel_base: 16384, group_size: 8}
  recipe: {generator_lr: 0.0025, discriminator_lr: 0.0025, r1_gamma: 1, path_length_weight: 2, ema_kimg: 20}
  micro_batch: 32
data: {resolution: 256, batch_size: 64}
