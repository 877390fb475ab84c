# The thesis's projector as published, for `ganformer project`: StyleGAN2's, plus a scheduled Mahalanobis loss.
task: projection
model:
  method:
    steps: 500
    lr: 0.1
    betas: [0.9, 0.999]
    ramp_up: 0.05
    ramp_down: 0.25
    calibrated: false
    prior: linear
    prior_weight: 0.1
    prior_offset: 5
    latent_noise: 0.05
    noise_maps: true
    pixel_weight: 0
    identity_weight: 0
data: {batch_size: 1}
trainer: {precision: 32-true}
