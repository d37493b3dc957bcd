"""Small models in the published layouts, built, briefly trained and saved by `transformers`."""

import io
import json

import sentencepiece
import torch
from safetensors.torch import load_file, save_file

from pipeline.corpus.sample import generate_pairs

PAIRS = list(generate_pairs(1500, seed=5))
SOURCES, TARGETS = (list(side) for side in zip(*PAIRS[:24], strict=True))
SIZES = {"d_model": 32, "max_position_embeddings": 128, "scale_embedding": True, "init_std": 0.1}
SIZES |= {
    f"{stack}_{name}": size
    for stack in ("encoder", "decoder")
    for name, size in {"layers": 2, "ffn_dim": 64, "attention_heads": 4}.items()
}


def learn_pieces(path, lines, size, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
        **options,
    )
    path.write_bytes(model.getvalue())
    processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return processor.id_to_piece(list(range(3, processor.get_piece_size())))


def write_table(path, pieces):
    table = {piece: n for n, piece in enumerate(dict.fromkeys(pieces))}
    path.write_text(json.dumps(table))
    return table


@torch.enable_grad()
def teach(model, tokenizer, token=""):
    """Enough that every bias matters and sentences end."""
    optimizer = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 0.01)
    for start in range(0, 1500, 20):
        sources, targets = zip(*PAIRS[start : start + 20], strict=True)
        sources = [token + source for source in sources]
        batch = tokenizer(sources, text_target=list(targets), padding=True, return_tensors="pt")
        batch["labels"][batch["labels"] == tokenizer.pad_token_id] = -100
        model(**batch).loss.backward()
        optimizer.step(), optimizer.zero_grad()
    return model.eval()


def build_marian(folder, separate=False, tokens=(), languages=("en", "de")):
    """With `tokens`, its vocabulary is alphabetical and its embedding has the decoder's name."""
    from transformers import MarianConfig, MarianMTModel, MarianTokenizer

    (parts := folder / "parts").mkdir()
    sides = [
        learn_pieces(parts / side, lines, 120)
        for side, lines in zip(("source", "target"), zip(*PAIRS, strict=True), strict=True)
    ]
    if separate:  # as published, the two are equally large
        sides = [[*side, *(f"x{n}" for n in range(120))][:120] for side in sides]
    pieces = sides[0] if separate else sides[0] + sides[1]
    pieces = sorted([*pieces, *tokens]) if tokens else pieces
    source = target = write_table(parts / "vocab", ["</s>", "<unk>", *pieces, "<pad>"])
    options = dict(zip(("source_lang", "target_lang"), languages, strict=True))
    if separate:
        target = write_table(parts / "target_vocab", ["</s>", "<unk>", *sides[1], "<pad>"])
        options |= {"target_vocab_file": str(parts / "target_vocab"), "separate_vocabs": True}
    tokenizer = MarianTokenizer(*(str(parts / n) for n in ("source", "target", "vocab")), **options)
    config = MarianConfig(
        **SIZES,
        vocab_size=len(source),
        decoder_vocab_size=len(target),
        share_encoder_decoder_embeddings=not separate,
        activation_function="swish",
        pad_token_id=target["<pad>"],
        decoder_start_token_id=target["<pad>"],
        forced_eos_token_id=None,
    )
    torch.manual_seed(0)
    model = MarianMTModel(config)
    model.final_logits_bias.normal_(std=0.3)
    teach(model, tokenizer, tokens[0] if tokens else "").save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if tokens:
        weights = load_file(folder / "model.safetensors")
        weights["model.decoder.embed_tokens.weight"] = weights.pop("model.shared.weight")
        save_file(weights, folder / "model.safetensors", {"format": "pt"})


def build_m2m100(folder, nllb=False):
    """Its vocabulary has Russian too, which a project from English has no use for."""
    from transformers import AutoTokenizer, M2M100Config, M2M100ForConditionalGeneration
    from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

    russian = ["собака видит кошку", "женщина читает книгу", "мальчик ищет лампу"] * 100
    lines = [side for pair in PAIRS for side in pair] + russian
    pieces = learn_pieces(folder / "sentencepiece.bpe.model", lines, 330, model_type="bpe")
    settings = {"tokenizer_class": "M2M100Tokenizer", "src_lang": "en", "tgt_lang": "de"}
    if nllb:
        settings = {
            "tokenizer_class": "NllbTokenizer",
            "src_lang": "eng_Latn",
            "tgt_lang": "deu_Latn",
        }
        settings["additional_special_tokens"] = FAIRSEQ_LANGUAGE_CODES
    else:
        write_table(folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *reversed(pieces)])
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    tokenizer = AutoTokenizer.from_pretrained(folder)
    torch.manual_seed(0)
    size = len(pieces) + 4 + (206 if nllb else 108)  # the codes, and a few rows that nothing uses
    config = M2M100Config(**SIZES, vocab_size=size, encoder_layerdrop=0.0, decoder_layerdrop=0.0)
    teach(M2M100ForConditionalGeneration(config), tokenizer).save_pretrained(
        folder, max_shard_size="150KB" if nllb else "1GB"
    )
    if nllb:
        tokenizer.save_pretrained(folder)
    else:  # as published: the codes are only listed
        codes = {"additional_special_tokens": list(tokenizer.lang_token_to_id)}
        (folder / "special_tokens_map.json").write_text(json.dumps(codes))


BUILDERS = {
    "marian": build_marian,
    "separate": lambda folder: build_marian(folder, separate=True),
    "tokens": lambda folder: build_marian(
        folder, tokens=[">>deu<<", ">>cmn<<", ">>cmn_Hans<<", ">>nld<<"], languages=("eng", "mul")
    ),
    "m2m100": build_m2m100,
    "nllb": lambda folder: build_m2m100(folder, nllb=True),
}
