"""Writes the samples of this folder. It needs tensorflow-text 2.19 and sentencepiece, and runs from here.

`saved_model.pb.gz` puts its lines through each of TensorFlow Text's tokenizers, and `want.npz` has
TensorFlow Text's answers. The vocabularies are learnt from the same lines.
"""
import gzip
import io
import struct
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import sentencepiece
import tensorflow as tf
import tensorflow_text as text
from tensorflow_text.core.pybinds import pywrap_fast_wordpiece_tokenizer_model_builder as wordpiece_builder
from tensorflow_text.core.pybinds import pywrap_model_converter as converter

LINES = [
    "The unaffable actor's troupe, after all, acted.",
    "  Ünder  the café\tﬁne ①  ",
    "",
    "Театр 劇場。한국 ΟΔΟΣ",
    "## act ##ed <mask> a\u0308\u0323 x\u00adz ☃☃ acting",
]
WORDS = "[UNK] the un ##aff ##able act ##or ##ed ##ing ' s , . a all cafe 劇 # те ##атр".split()


def train(**options: Any) -> bytes:
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.write("FB01\t66 69\n9\t20\n2460\t31\nAD\t\n")
        rules.flush()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(LINES[:4] * 3), model_writer=model, hard_vocab_limit=False,
            normalization_rule_tsv=rules.name, minloglevel=2, **options)
    return model.getvalue()


def small_normalizer() -> bytes:
    """A model for FastBertNormalizer that turns T into th. The real ones are large."""
    units = [1 << 31] * 256
    units[0] = 128 << 10
    units[128 ^ ord("T")] = ord("T") | 1 << 8 | 1 << 10
    units[128 ^ ord("T") ^ 1] = 1 << 31 | 1 << 30 | 2
    directory = struct.pack("<6H", 12, 12, 0, 4, 0, 8)
    table = struct.pack("<3I", len(directory), 8, 8 + 4 * len(units))
    return struct.pack("<I", 16) + directory + table + struct.pack("<257II", 256, *units, 2) + b"th\0\0"


class Tokenizers(tf.Module):
    def __init__(self, files: dict[str, bytes]) -> None:
        super().__init__()
        self.files = files
        self.table = tf.lookup.StaticVocabularyTable(
            tf.lookup.KeyValueTensorInitializer(WORDS, np.arange(len(WORDS))), 1)
        self.pieces = [
            text.SentencepieceTokenizer(files["unigram.model"], add_bos=True, add_eos=True),
            text.SentencepieceTokenizer(files["pairs.model"], reverse=True),
            text.SentencepieceTokenizer(train(model_type="word", vocab_size=10)),
            text.SentencepieceTokenizer(
                train(model_type="char", vocab_size=30, treat_whitespace_as_suffix=True)),
        ]
        self.best = text.SentencepieceTokenizer(files["unigram.model"], tf.string, 3, return_nbest=True)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "lines")], autograph=False)
    def __call__(self, lines: Any) -> dict[str, Any]:
        words = tf.strings.split(lines).values
        fast = text.FastWordpieceTokenizer(model_buffer=tf.constant(np.frombuffer(
            wordpiece_builder.build_fast_wordpiece_model(WORDS, 100, "##", "[UNK]", False, True), np.uint8)))
        fast_pieces = text.FastSentencepieceTokenizer(self.files["unigram.model"], add_eos=True)
        normal, offsets = text.normalize_utf8_with_offsets_map(lines, "NFKC")
        spaced = text.WhitespaceTokenizer().tokenize_with_offsets(lines)
        labels = tf.ragged.range(tf.strings.length(lines, unit="UTF8_CHAR")) % 3
        splitter, trimmer = text.ByteSplitter(), text.RoundRobinTrimmer(9)
        segments = [fast.tokenize(lines), fast.tokenize(lines[::-1])]
        groups: dict[str, Any] = {
            "bert": text.BertTokenizer(self.table, lower_case=True).tokenize_with_offsets(lines),
            "wordpiece": text.WordpieceTokenizer(
                self.table, token_out_type=tf.string, split_unknown_characters=True).tokenize(words),
            "fast": [fast.tokenize_with_offsets(lines), fast.detokenize(tf.cast(segments[0], tf.int32))],
            "fast_word": text.FastWordpieceTokenizer(
                WORDS, token_out_type=tf.string, no_pretokenization=True).tokenize(words),
            "fast_normal": text.FastBertNormalizer(
                model_buffer=self.files["normalizer.fb"]).normalize_with_offsets(lines),
            "fast_pieces": [ids := fast_pieces.tokenize(lines), fast_pieces.detokenize(ids[:, :-1])],
            "normal": [text.normalize_utf8(lines, form) for form in ("NFC", "NFD", "NFKD")],
            "fold": text.case_fold_utf8(lines),
            "source": [normal, text.find_source_offsets(offsets, tf.ragged.range(
                tf.cast(tf.strings.length(normal) + 1, tf.int64)))],
            "regex": text.regex_split_with_offsets(lines, r"\s|\p{P}", r"\p{P}"),
            "spaces": spaced,
            "script": text.UnicodeScriptTokenizer().tokenize_with_offsets(lines),
            "bytes": [splitter.split(lines), splitter.split_by_offsets(lines, *spaced[1:])],
            "labels": text.SplitMergeTokenizer().tokenize_with_offsets(lines, labels),
            "logits": text.SplitMergeFromLogitsTokenizer(False).tokenize(
                lines, tf.one_hot(labels.to_tensor(), 2)),
            "trim": [trimmer.trim(segments), trimmer.generate_mask(segments)],
            "best": self.best.tokenize(words[:3]),
        }
        for i, each in enumerate(self.pieces):
            ids, *bounds = each.tokenize_with_offsets(lines)
            texts = each.id_to_string(ids.values)
            groups[f"pieces{i}"] = [ids, bounds, each.detokenize(ids), each.string_to_id(texts),
                                    each.vocab_size()]
        return {f"{name}_{i}": tf.identity(tensor) for name, group in groups.items()
                for i, tensor in enumerate(tf.nest.flatten(group, expand_composites=True))}


def main() -> None:
    unigram = train(vocab_size=70, user_defined_symbols=["<mask>"])
    files = {
        "unigram.model": unigram,
        "pairs.model": train(model_type="bpe", vocab_size=340, byte_fallback=True,
                             user_defined_symbols=["<mask>"]),
        "wordpiece.fb": wordpiece_builder.build_fast_wordpiece_model(WORDS, 100, "##", "[UNK]", True, True),
        "normalizer.fb": small_normalizer(),
        "encoder.fb": converter.convert_sentencepiece_model(unigram),
        "decoder.fb": converter.convert_sentencepiece_model_for_decoder(unigram),
    }
    for name, contents in files.items():
        Path(name).write_bytes(contents)
    model = Tokenizers(files)
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(model, folder, signatures=model.__call__)
        packed = gzip.compress(Path(folder, "saved_model.pb").read_bytes(), mtime=0)
    Path("saved_model.pb.gz").write_bytes(packed)
    np.save("lines.npy", np.array([line.encode() for line in LINES]))
    answers = {name: np.asarray(tensor.numpy()) for name, tensor in model(tf.constant(LINES)).items()}
    arrays: dict[str, Any] = {name: a.astype("S") if a.dtype == object else a for name, a in answers.items()}
    np.savez_compressed("want.npz", **arrays)


main()
