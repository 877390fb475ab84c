# GANformer's released FFHQ-256 recipe. The thesis's (n, d) variants are one flag: --latents 12x16.
kimg: 10000
model:
  generator:
    components: 16
    latent_dim: 32
    architecture: resnet
    mapping: {normalize_global: false}
    attention: {kind: centroid, heads: 1, integration: mul, norm: layer, dropout: 0.12, max_resolution: 128}
  recipe: {r1_gamma: 10, style_mixing: 0.9, path_length_weight: 0, ema_kimg: 10, ema_rampup: null, augment: none}
  micro_batch: 16
data: {resolution: 256, batch_size: 32}
