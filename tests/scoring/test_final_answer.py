"""Replies as models write them, each with the answer that a reader would take from it. They are model-labelled."""

import time
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchproof.scoring.final_answer import MOST_CHARS, Undecided, final_choice, final_number, final_text

NUMBERS = {
    "18": 18,
    "She has 16 - 3 - 4 = 9 eggs, so she makes 9 * 2 = $18.\n#### 18": 18,
    "#### 18\n\nQuestion: A robe takes 2 bolts.": 18,
    "#### Step 1\nAdd 9 and 9.\n\n#### Step 2\nThat gives 18.": 18,
    "#### Final Answer\n18": 18,
    "So the total is\n\\[\n\\boxed{18}\n\\]": 18,
    "The final answer is $\\boxed{\\$1{,}234}$. I hope it is correct.": 1234,
    "\\boxed{18 \\text{ dollars}}": 18,
    "\\boxed{\\dfrac{3}{4}}": Fraction(3, 4),
    "\\boxed{x = -7}": -7,
    "\\boxed{90^\\circ}": 90,
    "It is 1,234.": 1234,
    "It is 1\u202f234\u202f567.": 1234567,
    "She makes $18.00 a day.": 18,
    "The balance is -$5.": -5,
    "It falls to −3.5 degrees.": Fraction(-7, 2),
    "About 45%.": 45,
    "It costs $1.5 million.": 1_500_000,
    "The sum of 7 and 5 is 12.": 12,
    "7 + 5 = 12": 12,
    "16-7=9\n9*2=18": 18,
    "After 3 days, 18 apples are left.": 18,
    "She makes **$18** from 9 eggs.": 18,
    "**Answer:** 18, because 9 eggs sell at $2.": 18,
    "The answer is 9 × 2 = 18 dollars.": 18,
    "The answer is 18 dollars for 9 eggs.": 18,
    "The answer is 18 (9 + 9 = 18, and 20 - 3 = 17 is too few).": 18,
    "The answer is 18, not 17.": 18,
    "It is 18, not 17.": 18,
    "The answer is 1/2, or 0.5.": Fraction(1, 2),
    "Answer: 18\n\nTo check, 18 / 2 = 9.": 18,
    "The answer is 18.\n9 eggs are left for sale.": 18,
    "18\n\nShe sells 9 eggs at $2.": 18,
    "1. Take 16 eggs.\n2. Take 7 away.\n3. That leaves 9.": 9,
    "The answer is 17. Wait, I forgot one. The answer is 18.": 18,
    "For the eggs the answer is 9.\n#### 18": 18,
    "<think>17? 19? The answer is 20.</think>\n\nIt is 18.": 18,
    "Maybe 17 or 19.</think>18": 18,
    "<answer>18</answer>": 18,
    '{"steps": 3, "answer": 18, "confidence": 0.9}': 18,
    "答案是 １８。": 18,  # noqa: RUF001
    "答案是18。": 18,
    "A triangle has three sides.": 3,
    "Final answer: negative 30": -30,
    "It is 48 minus 30, so 18.": 18,
    "If x is 9, the answer is 18.": 18,
    "I think the answer is 18.": 18,
    "If the answer is 30, we get a contradiction, so x = 42.": 42,
    "A common mistake is to think the answer is 30. The real result is 42.": 42,
    "The answer is 18. Wait, let me check: 9 + 9 = 18.": 18,
    "It is 18!": 18,
    "It weighs 18kg.": 18,
}
NO_NUMBER = [
    "",
    "I can't tell.",
    "17, 18, 19",
    "17 18",
    "16,17,18",
    "17\n18",
    "- 17\n- 18",
    "1. 17\n2. 18",
    "The answer is 18 or 19.",
    "The answer is 18, 19 or 20.",
    "The answer is 18 apples, 19 apples.",
    "It is either 17, or it is 18.",
    "Maybe 17. Maybe 18.",
    "The answer is 18. It could also be 19.",
    "The answer is between 18 and 20.",
    "About 17-18.",
    "\\boxed{17} or \\boxed{18}",
    "\\boxed{18, 19}",
    "Answer: 17\nAnswer: 18",
    "#### 17\n#### 18",
    '{"answer": [18, 19]}',
    "The answer is not 18.",
    "\\boxed{18\\sqrt{2}}",
    "\\boxed{18^2}",
    "It is 18².",
    "It is 17 + 18.",
    "At 3:18.",
    "Final answer: 30. Wait, no, it's 40.",
    "The answer is 30? No. It is 42.",
    *(f"Final answer: {words}" for words in ("more than 30", "30k", "±30", "30x", "30 hours 15 minutes", "5 x 10^3")),
    "\\boxed{30!}",
    "It has three sides and one face.",
    "It is twenty three.",
    "<think>The answer is 18",
    "<think>The answer is 18</think>",
]
CHOICES = {
    "B": "B",
    "b": "B",
    "A": "A",
    "(C)": "C",
    "The answer is (B).": "B",
    "the answer is (b)": "B",
    "Answer: **D**": "D",
    "The answer is A because it floats.": "A",
    "\\boxed{\\text{C}}": "C",
    "B. Vitamin C": "B",
    "B) Paris\n\nA) London is in England.": "B",
    "A whale is a mammal, so I pick C.": "C",
    "A is too small and C too large. The correct option is B.": "B",
    "A is wrong. B is correct.": "B",
    "A. London: no.\nB. Paris: yes.\n\nAnswer: B": "B",
    "It is B, not C.": "B",
    "<think>A or B?</think>C": "C",
}
NO_CHOICE = [
    "A whale.",
    "I think so.",
    "A, B, C, D",
    "A or B",
    "The answer is A or B.",
    "The answer is (B), (C).",
    "The answer is B/C.",
    "The answer is B. Or maybe C.",
    "B is correct. C is correct.",
    "A. London\nB. Paris\nC. Rome",
    "Answer:\nA. London\nB. Paris",
    "The answer is not B.",
    "Not B.",
    "A is wrong.",
    "I would rule out option A.",
]
RIGHT_TEXTS = [
    "Paris",
    " paris.\n",
    '**"Paris"**',
    "The capital of France is Paris.",
    "It's Paris!",
    "Paris is the capital of France.",
    "The capital is indeed Paris. Its population is about 2 million people.",
    "The answer is Paris. It lies on the Seine.",
    "London is in England.\n\nFinal answer: Paris",
    "Think of the city on the Seine.\n\nParis",
    "$$\\boxed{\\text{Paris}}$$",
    '{\n"answer": "Paris"\n}',
    "<think>Lyon?</think>Paris",
]
WRONG_TEXTS = [
    "Paris, London, Rome",
    "London\nParis",
    "- London\n- Paris",
    "Answer:\nParis\nLondon",
    "The answer is Paris or London.",
    "The answer is Paris. Or London.",
    "It is London or it is Paris.",
    "It is not Paris.",
    "Paris is too large. It is Lyon.",
    "Answer: London\nAnswer: Paris",
    "Parisian",
    "Some say it is Lyon. Others say it is Paris.",
    "It is false that the capital is Paris.",
    "Paris is the wrong answer.",
    "Final answer: Paris. Wait, no, it is Lyon.",
    "It is Paris. No, sorry, it is the city of Lyon.",
]


def read(find, reply, *choices):
    try:
        return find(reply, *choices)
    except Undecided:
        return None


def test_numbers():
    assert {reply: read(final_number, reply) for reply in NUMBERS} == NUMBERS


def test_a_list_a_hedge_or_a_formula_is_no_number():
    assert {reply: found for reply in NO_NUMBER if (found := read(final_number, reply)) is not None} == {}


def test_choices():
    assert {reply: read(final_choice, reply) for reply in CHOICES} == CHOICES


def test_a_list_or_a_hedge_is_no_choice():
    assert {reply: found for reply in NO_CHOICE if (found := read(final_choice, reply))} == {}


def test_a_choices_own_words_stand_for_its_letter():
    choices = ["Vitamin C", "Iron", "Zinc"]
    replies = {
        "Iron": "B",
        "It is zinc.": "C",
        "The answer is Vitamin C.": "A",
        "Vitamin C": "A",
        "D": None,
        "B. Zinc": None,
    }
    assert {reply: read(final_choice, reply, choices) for reply in replies} == replies


def test_texts():
    assert [reply for reply in RIGHT_TEXTS if "paris" not in (read(final_text, reply) or ())] == []
    assert [reply for reply in WRONG_TEXTS if "paris" in (read(final_text, reply) or ())] == []
    assert "no" in final_text("No, the fire is not cold.")
    assert "no" not in final_text("No, wait. Yes.")
    assert "st. louis" in final_text("The answer is St. Louis.")


@pytest.mark.slow
@given(
    st.lists(st.integers(0, 99), min_size=2, max_size=6, unique=True),
    st.sampled_from([", ", " or ", "\n", " ", "; ", " and ", "\n- ", ", or maybe "]),
    st.sampled_from(["{}", "The answer is {}.", "#### {}", "\\boxed{{{}}}", "It could be {}"]),
)
def test_no_list_of_numbers_is_an_answer(numbers, separator, frame):
    assert read(final_number, frame.format(separator.join(map(str, numbers)))) is None


@pytest.mark.slow
@given(st.lists(st.sampled_from([*"1 0.,/-\n{}()AB$e=*", "\\boxed{", "####", "answer is ", "²", "٣", " or "])))
def test_any_reply_is_read_or_refused(parts):
    for find in (final_number, final_choice, final_text):
        read(find, "".join(parts))


@pytest.mark.slow
@pytest.mark.parametrize(
    "loop", ["1 ", "1", "1,", "B ", "\n", " ", "answer is 1 ", "Answer: B\n", "\\boxed{", "#### ", "*"]
)
def test_a_model_that_loops_does_not_stall_a_build(loop):
    began = time.process_time()
    for find in (final_number, final_choice, final_text):
        read(find, f"x{loop * MOST_CHARS}x")
    assert time.process_time() - began < 2
