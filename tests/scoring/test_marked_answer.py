"""Replies as models write them, each with the answer that it marks. They are model-labelled."""

import time
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchproof.scoring.marked_answer import MOST_CHARS, Undecided, is_marked, marked_choice, marked_number, marked_text

NUMBERS = {
    "18": 18,
    "9 eggs at $2.\nFinal answer: 18": 18,
    "9 eggs at $2. Final answer: $18.00.": 18,
    "**Final Answer:** 18 dollars": 18,
    "**Final answer**: **18**": 18,
    "Final answer:\n\n18": 18,
    "The final answer is: 18": 18,
    "Final answer: $18$": 18,
    "Final answer: .5": Fraction(1, 2),
    "Final answer: -$5": -5,
    "Final answer: −3.5 °C": Fraction(-7, 2),
    "Final answer: 45%": 45,
    "Final answer: 18kg": 18,
    "Final answer: $1.5 million": 1_500_000,
    "Final answer: 1\u202f234\u202f567": 1234567,
    "Final answer: １８。": 18,  # noqa: RUF001
    "Answer: 18\n\nTo check, 18 / 2 = 9.": 18,
    "She makes 9 * 2 = $18.\n#### 18": 18,
    "#### 18\n\nQuestion: A robe takes 2 bolts.": 18,
    "#### Step 1\nAdd 9 and 9.\n\n#### Final Answer\n18": 18,
    "So the total is\n\\[\n\\boxed{18}\n\\]": 18,
    "Final answer: The final answer is $\\boxed{\\$1{,}234}$. I hope it is correct.": 1234,
    "Final answer:\n$$\n\\boxed{18}\n$$": 18,
    "\\boxed{18}\nFinal answer: 18": 18,
    "\\boxed{18 \\text{ dollars}}": 18,
    "\\boxed{\\dfrac{3}{4}}": Fraction(3, 4),
    "\\boxed{x = -7}": -7,
    "\\boxed{90^\\circ}": 90,
    "Final answer: 17\nWait, I forgot one.\nFinal answer: 18": 18,
    "<think>Final answer: 20</think>\n\nFinal answer: 18": 18,
    "Maybe 17 or 19.</think>18": 18,
    "<answer>18</answer>": 18,
    '{"steps": 3, "answer": 18, "confidence": 0.9}': 18,
    "Final Answer: The final answer is $18$. I hope it is correct.": 18,
    **{f"Final answer: {words}": 18 for words in ("[18]", "18<|im_end|>", "18 ✅", "9 + 9 = 18", "18 square meters")},
    "Final answer:\n```\n18\n```": 18,
    "Final answer:\n$$\n18\n$$": 18,
    "- Answer: 18": 18,
    "<final_answer>18</final_answer>": 18,
    "<|begin_of_box|>18<|end_of_box|>": 18,
    "<|channel|>analysis<|message|>Or 17?<|channel|>final<|message|>Final answer: 18<|return|>": 18,
    "Final answer: 3 dozen": 36,
    "Final answer: 2 millions": 2_000_000,
    "Final answer: The sum of 9 and 9 is $\\boxed{18}$ eggs.": 18,
    "- \\boxed{18}": 18,
    "Final answer: 18\n\nQuestion: What is 15 + 15?\nAnswer: 30": 18,
    "Question: What is 9 + 9?\nAnswer: 18": 18,
}
UNMARKED = [
    "I cannot solve this. See page 30",
    "The answer is 30.",
    "7 + 23 = 30",
    "30\n\nThat is my guess.",
    "#### Step 1\nAdd them.\n\n#### Step 2\nThat gives 30.",
    "I have no answer: 30 pages were missing.",
    *(f"{tag}Final answer: 30" for tag in ("<think>", "◁think▷", "<seed:think>", "<|channel|>analysis<|message|>")),
    "<think>Final answer: 30</think>",
]
NO_NUMBER = [
    *(f"Final answer: {words}" for words in ("18 or 19", "18, 19", "17-18", "not 18", "see page 30", "30 is wrong")),
    *(f"Final answer: {words}" for words in ("more than 30", "30k", "±30", "30 hours 15 minutes", "5 x 10^3", "18²")),
    "Final answer: 30. Wait, no, it's 40.",
    *(f"Final answer: {words}" for words in ("30π", "30 pi", "30 squared", "30 thousandths", "30\nor 31", "\n30\n31")),
    *(f"Final answer: {words}" for words in ("2\\boxed{30}", "-\\boxed{30}", "\\boxed{30} + 5")),
    "Final answer: 31, though some get \\boxed{30}",
    "It is not \\boxed{30}. I give up.",
    "It could be \\boxed{29}, or it could be \\boxed{30}",
    "16,17,18",
    "\\boxed{17} or \\boxed{18}",
    "\\boxed{18\\sqrt{2}}",
    "\\boxed{30!}",
    "Answer: 17\nAnswer: 18",
    "#### 17\n#### 18",
    '{"answer": [18, 19]}',
]


def read(find, reply, *choices):
    try:
        return find(reply, *choices)
    except Undecided:
        return None


def test_numbers():
    assert {reply: read(marked_number, reply) for reply in NUMBERS} == NUMBERS


def test_prose_is_not_searched():
    assert [reply for reply in UNMARKED if is_marked(reply) or read(marked_number, reply) is not None] == []


def test_a_list_a_hedge_or_a_formula_is_marked_and_is_no_number():
    assert [reply for reply in NO_NUMBER if not is_marked(reply) or read(marked_number, reply) is not None] == []


def test_choices():
    right = [
        "B",
        "b",
        "(B)",
        "Answer: **B**",
        "Final answer: Option B.",
        "\\boxed{\\text{B}}",
        "Final answer: B) Paris",
        "Final answer: [B]",
        "Final answer: Choice B",
    ]
    wrong = ["I pick B.", *(f"Final answer: {words}" for words in ("B or C", "(B), (C)", "not B", "B. Oslo C. Rome"))]
    assert [read(marked_choice, reply) for reply in right + wrong] == ["B"] * len(right) + [None] * len(wrong)


def test_a_choices_own_words_stand_for_its_letter():
    choices = ["Vitamin C", "Iron", "E. coli"]
    answers = {
        "iron": "B",
        "Vitamin C.": "A",
        "B. Iron": "B",
        "E. coli": "C",
        "B (Iron)": "B",
        "B (or C)": None,
        "D": None,
        "B. Vitamin C": None,
    }
    assert {words: read(marked_choice, f"Final answer: {words}", choices) for words in answers} == answers


def test_texts():
    right = [" paris.\n", '**"Paris"**', "London is out.\nFinal answer: Paris", '{\n"answer": "Paris"\n}']
    wrong = ["The capital is Paris.", "Final answer: Paris or London", "Answer: London\nAnswer: Paris", "Parisian"]
    assert [reply for reply in right + wrong if read(marked_text, reply) == "paris"] == right
    assert marked_text("Final answer: St. Louis.") == "st. louis"


@pytest.mark.slow
@given(
    st.lists(st.integers(0, 99), min_size=2, max_size=6, unique=True),
    st.sampled_from([", ", " or ", " ", "; ", " and ", ", or maybe ", "\nFinal answer: "]),
    st.sampled_from(["Final answer: {}.", "#### {}", "\\boxed{{{}}}"]),
)
def test_no_list_of_numbers_is_an_answer(numbers, separator, frame):
    if "\n" not in separator or frame.startswith("Final"):
        assert read(marked_number, frame.format(separator.join(map(str, numbers)))) is None


@pytest.mark.slow
@given(st.lists(st.sampled_from([*"1 0.,/-\n{}()AB$e=*", "\\boxed{", "####", "Final answer:", "²", "٣", " or "])))
def test_any_reply_is_read_or_refused(parts):
    for find in (marked_number, marked_choice, marked_text):
        read(find, "".join(parts))


@pytest.mark.slow
@pytest.mark.parametrize(
    "loop", ["1 ", "1", "1,", "\n", " ", "final answer: 1 ", "Answer: B\n", "\\boxed{", "#### ", "*"]
)
def test_a_model_that_loops_does_not_stall_a_build(loop):
    began = time.process_time()
    for find in (marked_number, marked_choice, marked_text):
        read(find, f"x{loop * MOST_CHARS}x")
    assert time.process_time() - began < 2
