"""Decides what each round sends, from the spec's seed and any salt.

A `Script` holds a round's prompts and arrivals. They come from a dataset, a request log (`traces/`) or random words.
"""
