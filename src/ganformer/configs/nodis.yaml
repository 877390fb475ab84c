# GAN-Control's NoDis ablation, for `ganformer control` on an uncontrolled model. For real faces, set --nodis_like.
task: encoders
nodis_like: toy-control
steps: 4000
