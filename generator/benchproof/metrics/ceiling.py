"""Metrics that set a round's work against the hardware's peaks."""

from benchproof.metrics.metric import Metric

NORMAL_MBU = (0.55, 0.60)  # of good decoding, as Databricks measured it
BEST_MFU = (0.50, 0.80)  # of a large matrix product alone

METRICS = (
    Metric(
        "mbu",
        "MBU",
        "",
        "engine",
        None,
        "Model bandwidth utilisation: the weights and KV cache that decoding must read / what the memory could "
        "deliver while replies were decoded. Good decoding reaches 0.55 to 0.6.",
        is_fraction=True,
    ),
    Metric(
        "mfu",
        "MFU",
        "",
        "engine",
        None,
        "Model FLOPs utilisation: the arithmetic that prefill and decode must do / what the devices could do while "
        "requests were open. The best matrix product reaches 0.5 to 0.8, and decoding far less.",
        is_fraction=True,
    ),
)
