# A small face recogniser from random weights, with ArcFace's loss. Set data.path to a database, or any folder of identities.
task: recogniser
kimg: 250
model: {backbone: resnet18d, pretrained: false, widths: [32, 64, 192, 192], lr: 0.004, max_zoom: 1.05, movement: 0.35}
data: {kind: embedder, resolution: 64, batch_size: 64, held_out: 0.02}
log: {every_kimg: 10}
held_out: {every_kimg: 50}
verify: {every_kimg: 50}
checkpoints: {every_kimg: 25, keep_every_kimg: null}
