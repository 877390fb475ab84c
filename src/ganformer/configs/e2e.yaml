# GAN-Control's end-to-end ablation. It goes after a controlled preset: -c toy-control -c e2e.
task: control
model:
  control: {end_to_end: true}
