"""Metrics of what a variant answers, as opposed to how fast."""

from benchproof.metrics.metric import Metric

METRICS = (
    Metric(
        "kl",
        "KL divergence",
        "nats",
        "quality",
        "lower",
        "Teacher-forced KL divergence from a reference, over the reference's top 64 tokens and one bucket "
        "for the rest, averaged over positions. Tokens that the variant does not list get the probabilities most "
        "in its favour, so it is a lower bound on the full divergence. It is not task accuracy.",
        can_be_zero=True,
    ),
    Metric(
        "top1_agreement",
        "Top-1 agreement",
        "",
        "quality",
        "higher",
        "The share of positions at which the variant's likeliest token is the reference's, ties included.",
        can_be_zero=True,
        is_fraction=True,
    ),
    Metric(
        "pass_rate",
        "Pass rate",
        "",
        "quality",
        "higher",
        "A check's passed cases / its cases. For `answers` and `lm_eval`, that is accuracy.",
        can_be_zero=True,
        is_fraction=True,
    ),
)
