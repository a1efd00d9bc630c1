import pytest


def cited(lab, text):
    lab.spec(limitations=[text])
    return lab.export()["limitations"][-1]["text"]


def test_prose_follows_the_data(lab):
    text = "{{ value('output_tok_s', variant='b') }}, or {{ change('output_tok_s') }}."
    assert cited(lab, text) == "(not yet measured), or (not yet measured)."
    lab.run(b={"speed": 1.25})
    assert cited(lab, text) == "125 tokens/s, or +25% (+25% to +25%, better)."
    lab.run(b={"speed": 2, "first": {"failure": "http"}})
    assert cited(lab, text) == "175 tokens/s, or withheld (b has 3 failed requests)."


def test_braces_can_be_text(lab):
    lab.run()
    assert cited(lab, r"\{{ value }} and {{ 1 + 1 }} and {% raw %}") == "{{ value }} and {{ 1 + 1 }} and {% raw %}"


@pytest.mark.parametrize(
    ("reference", "reason"),
    [
        ("value('output_tok_s', variant='c')", "no result matches"),
        ("value('power_w', variant='b')", "no result matches"),
        ("value('output_tok_s')", "Choose one with `variant=`"),
        ("value('output_toks', variant='b')", "output_tok_s"),
        ("value('output_tok_s', varient='b')", "'variant'"),
        ("passed('json')", "no result matches"),
        ("value.__globals__", "write value(...)"),
        ("value('a' * 10**10)", "write value(...)"),
        ("value(", "refers to nothing"),
    ],
)
def test_a_reference_to_nothing_fails_the_build(lab, reference, reason):
    lab.spec(about=f"It is {{{{ {reference} }}}}.").run()
    said = lab.workspace.cli("build", expect=2).stderr
    assert "specs/r.yml: about:" in said
    assert reason in said
