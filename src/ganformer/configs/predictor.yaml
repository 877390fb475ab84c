# A predictor on a pretrained timm backbone. Set data.path, data.kind and, for a table, data.columns.
task: predictor
kimg: 20
checkpoints: {keep_every_kimg: null}
