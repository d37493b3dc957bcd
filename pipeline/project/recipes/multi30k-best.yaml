# Multi30k again, larger and for longer, with the regularisation that a long run needs.
data:
  train: [data/train.en.gz, data/train.de.gz]
  valid: [data/val.en.gz, data/val.de.gz]
  test: [data/test_2016_flickr.en.gz, data/test_2016_flickr.de.gz]
tokenizer:
  vocab_size: 8000
model:
  size: tiny
  encoder_layers: 4
  decoder_layers: 3
  width: 192
  feed_forward: 512
train:
  max_steps: 7200
  batch_tokens: 2048
  dropout: 0.3
  weight_decay: 0.12
  consistency: 2
