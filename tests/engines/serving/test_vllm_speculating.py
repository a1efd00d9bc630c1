"""The real vLLM, with n-gram speculation and no prefix cache."""

import pytest

from tests.support.serving import SECOND_LANE, VLLM, VLLM_SPECULATING_ENV
from tests.support.serving.measuring import COPYING, measure

pytestmark = [pytest.mark.serving, SECOND_LANE]


def test_every_draft_of_a_copied_reply_is_accepted_and_no_prompt_is_cached(workspace, launch):
    ngram = {"method": "ngram", "tokens": 3, "options": {"prompt_lookup_min": 2, "prompt_lookup_max": 3}}
    keys = {"speculative": ngram, "env": VLLM_SPECULATING_ENV, "prefix_caching": False}
    with launch(VLLM | keys) as server:
        got = measure(workspace, server, COPYING | {"output_tokens": 10, "requests": 2})
    assert (got.row["spec_accept_rate"], got.row["spec_accept_len"]) == (1, 4)
    assert got.counted["vllm:spec_decode_num_accepted_tokens_total"] > 0
    assert got.counted["vllm:prefix_cache_queries_total"] == 0
    assert workspace.runs()[0].manifest.launches[0].engine_settings["prefix_caching"] is False
