"""The fidelity check: a variant's token probabilities, set against a reference's."""
