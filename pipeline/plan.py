"""What `auto` means: settings that follow the size of the corpus, never the machine."""

import math

from pipeline.dataset import Dataset
from pipeline.model.config import SHAPES, ModelConfig, Shape, Size
from pipeline.params import Params
from pipeline.tokenizer import Tokenizer
from pipeline.training.config import TrainingConfig

# The largest corpus, in target tokens, that each size is chosen for.
SIZE_LIMITS: dict[Size, float] = {
    "tiny": 3e6,
    "small": 20e6,
    "medium": 80e6,
    "base": 1e9,
    "big": math.inf,
}
# With only a time budget, the clock ends the run.
UNLIMITED_STEPS = 10**9


def choose_vocab_size(characters: int, alphabet: int) -> int:
    pieces = min(32000, max(800, 2 * math.sqrt(characters)))
    return math.ceil((pieces + alphabet) / 64) * 64


def choose_model(params: Params, dataset: Dataset, tokenizer: Tokenizer) -> ModelConfig:
    asked, tokens = params.model, dataset.tokens["target"]
    overrides = asked.model_dump(exclude={"size"}, exclude_none=True)
    by_corpus = next(size for size, limit in SIZE_LIMITS.items() if tokens <= limit)
    size = asked.size or ("tiny" if asked.width or asked.heads else by_corpus)
    shape: Shape = SHAPES[size]._replace(**overrides)
    if asked.width and not asked.feed_forward:
        shape = shape._replace(feed_forward=4 * asked.width)
    return ModelConfig(*shape, tokenizer.size, tokenizer.start_id, tokenizer.end_id)


def choose_training(params: Params, dataset: Dataset, model: ModelConfig) -> TrainingConfig:
    asked, tokens = params.train, dataset.tokens["target"]
    epoch_tokens = tokens * sum(pairs * weight for pairs, weight in dataset.parts) / len(dataset)
    batch_tokens = asked.batch_tokens or min(model.width**2 // 16, 32768, max(256, tokens // 16))
    batch_tokens = max(batch_tokens, 1 if asked.batch_tokens else 256)
    epoch_steps = max(1, epoch_tokens / batch_tokens)
    usual_steps = round(epoch_steps * min(30, max(4, 5000 / math.sqrt(tokens))))
    steps = asked.max_steps or usual_steps
    usual_dropout = 0.1 if steps / epoch_steps <= 15 else 0.2
    usual_warmup = min(steps // 10, model.width // 2)
    return TrainingConfig(
        max_steps=asked.max_steps or (UNLIMITED_STEPS if asked.max_minutes else usual_steps),
        max_minutes=asked.max_minutes,
        batch_tokens=batch_tokens,
        optimizer=asked.optimizer,
        learning_rate=asked.learning_rate or round(0.006 * min(1, 128 / model.width) ** 0.75, 5),
        warmup_steps=usual_warmup if asked.warmup_steps is None else asked.warmup_steps,
        weight_decay=asked.weight_decay,
        dropout=usual_dropout if asked.dropout is None else asked.dropout,
        label_smoothing=asked.label_smoothing,
        clip_norm=asked.clip_norm,
        validate_every=asked.validate_every or min(2000, max(100, steps // 6)),
        patience=asked.patience,
        seed=params.seed,
    )
