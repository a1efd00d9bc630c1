"""Decides what each round sends, from the spec's seed alone.

A `Script` holds a round's prompts and arrivals. They come from a dataset, a trace or random words.
"""
