# The only statement of the pipeline. `dvc repro` and `nmtflow run` both follow it.
stages:
  prepare:
    cmd: python -P -m pipeline.stages prepare
    deps:
      - pipeline/stages/prepare.py
      - pipeline/corpus
      - pipeline/languages.py
      - pipeline/text.py
      - data
    params: [data, cleaning]
    outs: [artifacts/corpus]
    metrics: [metrics/prepare.json]

  tokenize:
    cmd: python -P -m pipeline.stages tokenize
    deps:
      - pipeline/stages/tokenize.py
      - pipeline/tokenizer.py
      - pipeline/dataset.py
      - artifacts/corpus
    params: [tokenizer]
    outs: [artifacts/tokenizer, artifacts/dataset]
    metrics: [metrics/tokenize.json]

  train:
    cmd: python -P -m pipeline.stages train
    deps:
      - pipeline/stages/train_process.py
      - pipeline/model
      - pipeline/training
      - artifacts/corpus
      - artifacts/tokenizer
      - artifacts/dataset
    params: [seed, model, train]
    outs: [artifacts/model, artifacts/training]
    metrics: [metrics/train.json]

  evaluate:
    cmd: python -P -m pipeline.stages evaluate
    deps:
      - pipeline/stages/evaluate.py
      - pipeline/translation
      - pipeline/evaluation/scores.py
      - artifacts/corpus
      - artifacts/model
      - artifacts/training
    params: [evaluate]
    outs: [artifacts/evaluation]
    metrics: [metrics/evaluate.json]

  export:
    cmd: python -P -m pipeline.stages export
    deps:
      - pipeline/stages/export.py
      - pipeline/export
      - pipeline/translation
      - artifacts/corpus
      - artifacts/dataset
      - artifacts/model
      - metrics/evaluate.json
    params: [export]
    outs: [artifacts/export, artifacts/onnx]
    metrics: [metrics/export.json]

  report:
    cmd: python -P -m pipeline.stages report
    deps:
      - pipeline/stages/report.py
      - pipeline/evaluation
      - artifacts/corpus
      - artifacts/training
      - artifacts/evaluation
      - artifacts/export
      - metrics/prepare.json
      - metrics/tokenize.json
      - metrics/train.json
      - metrics/evaluate.json
      - metrics/export.json
    outs:
      # `persist` keeps this stage out of the run cache, so it always updates MLflow.
      - artifacts/report.html:
          persist: true

plots:
  - Training loss:
      x: step
      y:
        artifacts/training/steps.csv: loss
  - Validation BLEU:
      x: step
      y:
        artifacts/training/validation.csv: valid_bleu
  - Tokens per second:
      x: step
      y:
        artifacts/training/steps.csv: tokens_per_second
