"""Carries out a spec.

`preparation` checks all that can be checked, and is as far as `plan` goes. The `runner` then opens a run, and asks the
`StoppingRule` which rounds are due. The `schedule` hands them out as visits to the variants, and each visit starts a
variant's servers and measures its `rounds`.
"""
