# IWSLT 2015 English-Vietnamese TED talks (Cettolo et al.), as Stanford NLP tokenized them.
# CC BY-NC-ND.
data:
  target: vi
  train: [data/train.en.gz, data/train.vi.gz]
  valid: [data/tst2012.en.gz, data/tst2012.vi.gz]
  test: [data/tst2013.en.gz, data/tst2013.vi.gz]
train:
  max_steps: 4400
evaluate:
  tokenized: true
