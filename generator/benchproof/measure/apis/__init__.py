"""The kinds of request. An `Api` encodes a prompt, and supplies the `Reply` that decodes what comes back."""
