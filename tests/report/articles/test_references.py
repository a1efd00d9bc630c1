"""At speed 1, a variant of the lab gives 100 tokens a second, and its first token after 100 ms."""

import re

import pytest

from benchproof.errors import BenchproofError, InputError
from benchproof.record.types import Check, Figure
from tests.support.lab import Lab

A, B = (f"value('output_tok_s', variant='{name}')" for name in "ab")
TTFT = "value('ttft_p50_ms', variant='a')"
FASTER = "{{ claim('B is *faster*.', metric='output_tok_s', better_by_pct=10%s) }}"


def test_figures_are_rounded_as_the_tables_are_and_sums_carry_their_units(lab, fill):
    lab.run(b={"speed": 1.25})
    expected = {
        B: "125 tokens/s",
        TTFT: "100 ms",
        "change('output_tok_s')": "+25% (+25% to +25%, better)",
        f"{B} - {A}": "25.0 tokens/s (indicative)",
        f"{B} / {A}": "1.25× (indicative)",
        f"100 * ({B} / {A} - 1)": "25.0 (indicative)",
        f"({B} / {A}) | round(0)": "1× (indicative)",
        f"({B} / {A}) | round(6)": "1.25× (indicative)",
        f"({TTFT} + 5730) | round(1)": "5.8 s",
        f"({B} + 8) | round(-1)": "130 tokens/s",
        f"{A} * 3600": "360,000",
        f"{TTFT} + 1400": "1.50 s",
        f"{A} / {TTFT}": "1.00 tokens/s per ms (indicative)",
        "-change('ttft_p50_ms')": "20.0% (indicative)",
        "change('output_tok_s') / 5": "5.00 (indicative)",
    }
    assert fill(" ¦ ".join(f"{{{{ {reference} }}}}" for reference in expected)).split(" ¦ ") == [*expected.values()]


def test_a_sum_is_no_surer_than_its_parts(lab, fill):
    figures = [Figure(metric="kv_cache_tokens", value=4000, variant="a", evidence="stated")]
    figures += [Figure(metric="own", value=2.3, variant="a", resolution=0.1)]
    checks = [Check(name="json", variant="a", passed=23, total=24)]
    lab.run(b={"first": {"failure": "http"}}, findings={"figures": figures, "checks": checks})
    assert fill("{{ value('kv_cache_tokens') / 4 }}, {{ value('own') / 7 }}, {{ passed('json') }}") == (
        "1,000 (stated), 0.33, 23/24"
    )
    assert fill(f"{{{{ {B} / {A} }}}}") == "0.875× (the report withholds this comparison)"
    with pytest.raises(InputError, match="the change is withheld: b has 3 failed requests"):
        fill("{{ change('output_tok_s') * 2 }}")


def test_simulated_figures_and_claims_say_so(lab, fill):
    lab.spec(engine={"driver": "sim"}).run(
        a={"launch": {"simulated": True}}, b={"launch": {"simulated": True}, "speed": 2}
    )
    assert fill(f"{{{{ {B} / 2 }}}} {FASTER % ''}") == "100 (simulated) B is faster. (Very low certainty, simulated.)"


def test_a_mistake_is_named_with_its_line(lab, fill):
    lab.run()
    mistakes = {
        f"{{{{ {A} + {TTFT} }}}}": "tokens/s and ms can't be added",
        f"{{{{ {A} / 0 }}}}": "divides by zero",
        f"{{{{ {A} ** 99 }}}}": "write value(...)",
        "{{ value('output_tok_s', variant='a', concurrency='4') }}": "Write a number without quotes",
        "{{ value('output_tok_s', variant='a', workload='x') }}": "there is no workload 'x'",
        "{{ value('output_tok_s', report='q') }}": "there is no report 'q'",
        "{{ value(“output_tok_s”) }}": "Use straight quotes",
        "{{ value('output_tok_s')": "no closing }}",
        "{{ claim('Fast.', metric='output_tok_s') }}": "give exactly one of",
        "{{ claim('Fast.', metric='output_tok_s', at_least='many') }}": "write `at_least` as a number",
        "{{ claim('Fast.', metric='slo_attainment', at_least=95) }}": "write 0.95",
        "{{ claim('Fast.', metric='output_tok_s', variant=['a', 'b'], at_least=9) }}": "takes one `variant`",
        "{{ claim('It's fast.', metric='output_tok_s', at_least=9) }}": "apostrophe in double quotes",
        "{{ value('throughput') }}": "Did you mean 'output_tok_s'?",
        "{{ value('TTFT') }}": "Choose from: ttft_mean_ms, ttft_p50_ms, ttft_p90_ms, ttft_p95_ms, ttft_p99_ms.",
        "{{ value('output_tok_s', variant=b) }}": "put b in quotes",
        "{{ value('power_w', variant='b') }}": "none has power_w",
        "{{ change('output_tok_s', variant='a') }}": "a is the baseline",
        "{{ passed('json') }}": "there is no such check",
        f"{{{{ {A} / 4 | round }}}}": "Put the whole sum in brackets",
        f"| {{{{ {A} | round }}}} |\n|--|--|": "In a table, write",
        "{{ chart('output_tok_s') }}": "write y='output_tok_s'",
        "{{ chart('answer', variant='a') }}": "takes no `variant`",
        "{{ chart('thruput') }}": "Did you mean 'throughput'?",
        "{{ chart(x='power_w', y='output_tok_s') }}": "no result has both power_w and output_tok_s",
        "{{ table(metrics=['power_w']) }}": "none of these results has power_w",
        "**{{ table() }}**": "needs a paragraph of its own",
        f"{'*' * 900}deep{'*' * 900}": "nested past the limit",
        "> " * 50: "nested past the limit",
        "[gone](gone.md)": "there is no such file",
    }
    for text, reason in mistakes.items():
        with pytest.raises(InputError, match=rf"^specs/articles/story\.md:9: .*{re.escape(reason)}"):
            fill(f"First.\n\n{text}")


def test_a_reference_can_name_another_report(lab, fill):
    lab.run()
    Lab(lab.workspace, "other").run(a={"speed": 2})
    assert fill(f"{{{{ value('output_tok_s', variant='a', report='other') / {A} }}}}") == "2.00× (indicative)"


def test_a_claim_stands_until_the_data_turn(lab, fill):
    lab.run(b={"speed": [1.5, 1.51, 1.52]})
    assert fill(FASTER % "") == "B is faster. (High certainty.)"
    lab.run(b={"speed": 0.8})
    with pytest.raises(BenchproofError) as raised:
        fill(f"First\nand {FASTER % ''}\n\n{FASTER % ', indicative=true'}")
    assert raised.value.exit_code == 1
    assert re.findall(r"story\.md:(\d+): the data don't support “B is faster\.”", str(raised.value)) == ["8", "10"]
    assert "-20" in str(raised.value)


def test_a_claim_with_a_mistyped_name_is_told_so(lab, fill):
    lab.run(b={"speed": 2})
    with pytest.raises(BenchproofError, match=r"There is no variant 'bb'\. Did you mean 'b'\?$"):
        fill(FASTER % ", variant='bb'")


def test_a_claim_that_the_rounds_leave_open_fails_however_it_is_asked_for(lab, fill):
    lab.run(b={"speed": [0.9, 1.3, 1.9]})
    with pytest.raises(BenchproofError, match="is not shown"):
        fill(FASTER % ", indicative=true")


def test_one_round_gives_a_claim_only_as_indicative(lab, fill):
    lab.spec(rounds=1).run(b={"speed": 2})
    with pytest.raises(BenchproofError, match="add indicative=true"):
        fill(FASTER % "")
    assert fill(FASTER % ", indicative=true") == "B is faster. (Low certainty, indicative.)"


@pytest.mark.parametrize("threshold", [{"better_by_pct": 10}, {"at_least": 110}])
def test_a_narrow_claim_is_less_certain_for_being_chosen_afterwards(lab, fill, threshold):
    """By Student's t with 2 degrees of freedom, 1.2 ± 0.023 clears 1.1 at a risk of 5%, and not at one of 1%."""
    keys, speeds = {"metric": "output_tok_s", "variant": "b"} | threshold, {"speed": [1.16, 1.2, 1.24]}
    text = f"{{{{ claim('Yes.', {', '.join(f'{key}={value!r}' for key, value in keys.items())}) }}}}"
    lab.run(b=speeds)
    assert fill(text) == "Yes. (Low certainty.)"
    declared = Lab(lab.workspace, "declared").spec(claims=[keys])
    declared.run(b=speeds)
    assert fill(text.replace("metric=", "report='declared', metric=")) == "Yes. (High certainty.)"


def test_retracted_results_are_marked_and_bear_out_no_claim(lab, fill):
    lab.run(b={"speed": 2})
    lab.workspace.cli("retract", "r", "--reason", "The clock was wrong.")
    assert fill(f"{{{{ {A} }}}}") == "100 tokens/s (retracted)"
    with pytest.raises(BenchproofError, match="The clock was wrong"):
        fill(FASTER % "")
