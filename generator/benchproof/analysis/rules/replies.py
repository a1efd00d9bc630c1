"""Rules on what the replies say of themselves, which shows whether the work that was asked was done."""

from collections.abc import Iterator

from benchproof.analysis.compare.work_done import (
    has_too_many_strays,
    loops_far_more,
    loops_mostly,
    models_of,
    why_another_model,
    why_shorter_prompts,
)
from benchproof.analysis.experiment import Experiment
from benchproof.analysis.issues import Bearing, Issue
from benchproof.analysis.rules.rule import REPLIES, Need, rule
from benchproof.text import wording
from benchproof.text.terminal import printable, shortened


def _in_every_cell(lack: str, count: str) -> Need:
    return Need(lack, lambda experiment: all(getattr(cell.replies, count) for cell in experiment.cells))


@rule(
    "truncated-prompts",
    "grave",
    "The server cut the prompts",
    "Give the server a context that holds the prompts, and turn off any shortening of them in a gateway.",
    scope="levels",
    needs=(REPLIES, _in_every_cell("some servers' counts of the prompts can't be set against their words", "sized")),
)
def truncated_prompts(experiment: Experiment) -> Iterator[Issue]:
    """A server counted fewer prompt tokens than it was sent. The signs are a count under 80% of the prompt's words, a
    count below that of another server of the same model, or one count for several prompts that the other server found
    longer and unequal. Changes are withheld unless both servers cut the prompts alike."""
    for cell, rivals in experiment.rivals.items():
        replies = cell.replies
        fuller = next((rival for rival in rivals if why_shorter_prompts(experiment.spec, cell, rival)), None)
        if replies.worst_cut:
            words, tokens = replies.worst_cut
            text = f"the server counted only part of {replies.cut:,} of {replies.sized:,} prompts, "
            text += f"such as {tokens:,} tokens for {words:,} words"
        elif fuller:
            text = f"the server counted at most {replies.longest_prompts[0]:,} tokens in a prompt, where that of "
            text += f"{fuller.cell.variant} counted up to {fuller.replies.longest_prompts[0]:,}"
        else:
            continue
        is_tolerated = not fuller and 100 * replies.cut <= experiment.spec.tolerance_pct * replies.sized
        bearing: Bearing = "confounds" if fuller else "weakens"
        yield Issue(f"{cell.cell}: {text}.", (cell.cell,), bias=None if is_tolerated else "flatters", bearing=bearing)


@rule(
    "other-model",
    "grave",
    "Another model answered",
    "Turn off the gateway's fallbacks. If the name in the replies is the model that you mean, give it as `answers_as`.",
    scope="levels",
    needs=(REPLIES, _in_every_cell("some servers' replies name no model", "namings")),
)
def other_model(experiment: Experiment) -> Iterator[Issue]:
    """The replies name a different model from the one requested, or some replies name a different model from the rest.
    Names that differ only in a provider, a folder, a date or a file extension count as the same. Changes are withheld
    unless both variants' replies name the same model."""
    spec = experiment.spec
    for cell, rivals in experiment.rivals.items():
        models = models_of(spec, cell)
        is_withheld = has_too_many_strays(spec, models) or any(why_another_model(spec, cell, one) for one in rivals)
        if models.strays:
            names = wording.listing(map(_quoted, models.strays), most=3)
            text = f"{models.strays.total():,} of {models.named:,} replies name {names}, unlike the rest"
        elif renamed := (models.renamed or models.usual) if is_withheld else models.replaced:
            asked, given = next(iter(renamed.items()))
            text = f"the requests name {_quoted(asked or '')}, and the replies {_quoted(given)}"
        else:
            continue
        bearing: Bearing = "confounds" if is_withheld else "weakens"
        yield Issue(f"{cell.cell}: {text}.", (cell.cell,), bias="flatters" if is_withheld else None, bearing=bearing)


def _quoted(name: str) -> str:
    return f"“{shortened(printable(name), 80)}”"


@rule(
    "degenerate-replies",
    "grave",
    "Replies fell into loops",
    "Read some replies, with `store_text: true`. Check the weights, the chat template and the sampling settings.",
    bearing="confounds",
    needs=(REPLIES, _in_every_cell("some replies are too short to show a loop, or were not looked at", "judged")),
)
def degenerate_replies(experiment: Experiment) -> Iterator[Issue]:
    """Replies repeat a few words over and over. The rule fires if most of a variant's replies loop, or if a fifth do
    and that is three times another variant's share. Random prompts and forced lengths make sound models loop too, so
    there the limits are two fifths and eight times. Looping text is quick to generate and useless, so the variant can't
    win a ranking or support a claim against one that does not loop."""
    for cell, rivals in experiment.rivals.items():
        looping, judged = cell.replies.looping, cell.replies.judged
        text = f"{cell.cell}: {looping:,} of {judged:,} replies repeat a few words over and over"
        if sound := next((rival for rival in rivals if loops_far_more(cell, rival)), None):
            against = f"{sound.replies.looping:,} of {sound.replies.judged:,} for {sound.cell.variant}"
            yield Issue(f"{text}, against {against}.", (cell.cell,))
        elif loops_mostly(cell):
            yield Issue(f"{text}.", (cell.cell,), bearing="weakens")
