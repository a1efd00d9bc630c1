"""A tiny byte-level tokenizer that adds BOS, and splits a word that has no space before it."""

import json
from string import ascii_lowercase

WORDS = ("cat", "dog", "sun", "map", "red", "box", "hill", "tree")


def write_tokenizer(path):
    prefixes = ["Ġ" + word[:length] for word in WORDS for length in range(1, len(word) + 1)]
    vocabulary = ["<s>", "Ġ", *ascii_lowercase, *prefixes]
    # A byte-level model must have a token for every byte.
    vocabulary += [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    pieces = [{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": 0, "content": "<s>", "special": True, **flags}],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "post_processor": {
            "type": "TemplateProcessing",
            "single": pieces,
            "pair": [*pieces, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}},
        },
        "model": {
            "type": "BPE",
            "vocab": {token: index for index, token in enumerate(dict.fromkeys(vocabulary))},
            "merges": [[prefix[:-1], prefix[-1]] for prefix in prefixes],
        },
    }
    path.write_text(json.dumps(tokenizer))
    return path
