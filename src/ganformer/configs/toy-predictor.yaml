# The small predictors of toy faces that ship with the package. Set data.kind.
task: predictor
kimg: 100
model: {backbone: resnet10t, pretrained: false, widths: [32, 48, 64, 96], lr: 0.004, vary: false}
data: {path: toy, resolution: 64, batch_size: 32}
log: {every_kimg: 5}
held_out: {every_kimg: 50}
checkpoints: {keep_every_kimg: null}
