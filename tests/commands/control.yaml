# After `-c smoke`: the smallest controlled model.
task: control
kimg: 0.05
model:
  generator:
    parts: {identity: 2, pose: 2, hair_colour: 1, age: 1, other: 2}
    part_components: {identity: 2, pose: 1, hair_colour: 1}
  recipe: {style_mixing: 0, component_mixing: 0}
  control:
    predictors: {identity: toy, pose: toy, hair_colour: toy, age: toy}
    real_images: 32
attention: {every_kimg: null}
control: {every_kimg: null, samples: 32, steps: 5, faces: 8}
