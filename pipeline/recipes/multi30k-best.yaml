# Multi30k again, deeper and for longer, with the regularisation that a long run needs.
data:
  train: [data/train.en.gz, data/train.de.gz]
  valid: [data/val.en.gz, data/val.de.gz]
  test: [data/test_2016_flickr.en.gz, data/test_2016_flickr.de.gz]
tokenizer:
  vocab_size: 8000
model:
  size: tiny
  encoder_layers: 4
  decoder_layers: 4
train:
  max_steps: 2600
  batch_tokens: 2048
  dropout: 0.15
  momentum: 0.9
  weight_decay: 0.13
  consistency: 2
