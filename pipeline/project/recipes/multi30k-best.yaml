# Multi30k again, with the most effort.
data:
  train: [data/train.en.gz, data/train.de.gz]
  valid: [data/val.en.gz, data/val.de.gz]
  test: [data/test_2016_flickr.en.gz, data/test_2016_flickr.de.gz]
train:
  effort: best
