# Written by `benchproof import`, which keeps it up to date until you edit it. (7894c999)
version: 1
title: imported
baseline: a
varies:
- gpus
# question: What does this report set out to answer?
