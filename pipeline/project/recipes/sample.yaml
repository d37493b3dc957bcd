# Synthetic English-German from the built-in grammar. Needs no network.
data:
  sample_pairs: 10000
tokenizer:
  vocab_size: 600
model:
  size: tiny
  encoder_layers: 2
train:
  max_steps: 250
  batch_tokens: 768
  validate_every: 50
