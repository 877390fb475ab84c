# The packaged predictor of pose, smile, age and light. Its table comes from benchmarks/label_faces.py.
task: predictor
kimg: 60
model: {backbone: mobilenetv3_small_100.lamb_in1k, lr: 0.002, mirrored: [yaw, roll, light]}
data:
  kind: regressor
  columns: yaw,pitch,roll,smile,age,light,brightness
  resolution: 112
  batch_size: 32
  held_out: 0.08
  framing: fairface
log: {every_kimg: 5}
held_out: {every_kimg: 20}
checkpoints: {keep_every_kimg: null}
