# After -c smoke: the anchored loss, with toy predictors for the parts.
kimg: 0.128
model:
  generator:
    latent_dim: 16
    parts: {identity: 6, pose: 3, other: 7}
    part_components: {identity: 2, other: 2}
    architecture: skip
    output_conv: false
    stem: true
    mapping: {shortcut: true, normalize_global: false}
  recipe: {
    loss: anchored, r1_gamma: 0, style_mixing: 0, component_mixing: 0, path_length_weight: 0, augment: none, cooldown: 0.5
  }
  anchors:
    backbones: [resnet18.a1_in1k@32]
    predictors: {identity: toy, pose: toy}
    reconstruction: [2, 1]
    plain: [0.1, 0.5]
    matched: pixels
    warm_up_kimg: 0.048
data: {resolution: 32}
quality: {every_kimg: null}
attention: {every_kimg: null}
