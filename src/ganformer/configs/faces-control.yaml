# GAN-Control's faces: StyleGAN2 with the parts of its Table 1. Bring an age predictor, and the files of 3ddfa.
task: control
kimg: 25000
model:
  generator:
    components: 0
    latent_dim: 512
    architecture: skip
    output_conv: false
    mapping: {layers: 8, residual: false}
    parts: {identity: 128, pose: 64, expression: 64, illumination: 64, age: 64, hair_colour: 64, other: 64}
  recipe: {r1_gamma: 10, path_length_weight: 2, style_mixing: 0, augment: none}
  control:
    predictors: {
      identity: edgeface, pose: 3ddfa, expression: 3ddfa, illumination: segformer, age: required, hair_colour: segformer
    }
    start_kimg: 100
  micro_batch: 8
data: {resolution: 512, batch_size: 16}
