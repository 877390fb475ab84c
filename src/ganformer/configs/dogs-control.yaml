# GAN-Control's dogs, with the parts of its Table 1. Bring a dog recogniser (the paper's is DogFaceNet), and 3ddfa.
task: control
kimg: 25000
model:
  generator:
    components: 0
    latent_dim: 512
    architecture: skip
    output_conv: false
    mapping: {layers: 8, residual: false}
    parts: {identity: 192, pose: 192, other: 128}
  recipe: {r1_gamma: 0.5, path_length_weight: 2, style_mixing: 0, augment: adaptive}
  control:
    predictors: {identity: [required, "timm:resnet18.a1_in1k"], pose: 3ddfa}
    start_kimg: 100
  micro_batch: 8
data: {resolution: 512, batch_size: 16}
