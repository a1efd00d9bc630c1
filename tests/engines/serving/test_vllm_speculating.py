"""The real vLLM, with n-gram speculation and no prefix cache."""

import pytest

from tests.support.serving import SECOND_LANE, VLLM, VLLM_SPECULATING
from tests.support.serving.measuring import COPYING, measure

pytestmark = [pytest.mark.serving, SECOND_LANE]


def test_every_draft_of_a_copied_reply_is_accepted_and_no_prompt_is_cached(workspace, launch):
    with launch(VLLM | VLLM_SPECULATING | {"prefix_caching": False}) as server:
        got = measure(workspace, server, COPYING | {"output_tokens": 10, "requests": 2})
    assert (got.row["spec_accept_rate"], got.row["spec_accept_len"]) == (1, 4)
    assert got.counted["vllm:spec_decode_num_accepted_tokens_total"] > 0
    assert got.counted["vllm:prefix_cache_queries_total"] == 0
    assert workspace.runs()[0].manifest.launches[0].engine_settings["prefix_caching"] is False
