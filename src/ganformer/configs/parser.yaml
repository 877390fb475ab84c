# The packaged parser of real faces. Its masks come from benchmarks/mesh_masks.py.
task: predictor
kimg: 50
model: {backbone: resnet10t, pretrained: false, widths: [24, 40, 64, 96], lr: 0.008, max_zoom: 1.1, movement: 0.5}
data: {kind: parser, resolution: 64, batch_size: 16, held_out: 0.08, framing: fairface}
log: {every_kimg: 5}
held_out: {every_kimg: 25}
checkpoints: {keep_every_kimg: null}
