# Small enough for two CPU cores. On a GPU, raise the steps, the batch and the length.
model: distilbert/distilgpt2
text: docs/*/*.md
frozen_layers: 5
weight_decay: 0.1
steps: 20
warmup_steps: 4
batch_size: 4
max_length: 64
save_every: 5
