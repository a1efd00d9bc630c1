"""Whether a cell's server did the work that was asked: with the model that was named, on the whole prompt, without
looping, and for as many tokens as it counted."""

import math
from collections import Counter
from dataclasses import dataclass, field

from benchproof.analysis.compare.model_names import (
    could_be_alike,
    identity,
    is_alias,
    is_quantized,
    is_weights_file,
    size_of,
    sizes_differ,
)
from benchproof.analysis.issues import Issue
from benchproof.analysis.reduce.cells import CellResult
from benchproof.analysis.reduce.replies import Naming
from benchproof.spec.model import Spec
from benchproof.text import wording

_FEWEST_AT_A_CEILING = 3
_TEMPLATE_TOKENS = 64  # by which two chat templates may differ
_KEPT = 0.9  # of the prompt. One model's servers count more alike than this
_FEWEST_LOOPS = 4
_STANDARD_ERRORS = 2.5  # by which two shares of looping replies must differ
_PADDED = 1.4  # times the tokens that its events and its text bear out
_SAME_LENGTH = 1.25  # two tokenizers' tokens can differ by so much


@dataclass
class Models:
    """The models that a cell's replies named."""

    named: int = 0  # replies
    strays: Counter[str] = field(default_factory=Counter)  # those that came from another model than the rest
    usual: dict[str | None, str] = field(default_factory=dict)  # for each name that was asked, the one that answered
    renamed: dict[str, str] = field(default_factory=dict)  # of those, the ones in which the two are unrelated

    @property
    def replaced(self) -> dict[str, str]:
        """Those that were renamed though the request named a particular model."""
        return {asked: given for asked, given in self.renamed.items() if not is_alias(asked, given)}


def models_of(spec: Spec, cell: CellResult) -> Models:
    variant = spec.variants.get(cell.cell.variant)
    accepted = (variant.engine.answers_as if variant else None) or []
    expected = {identity(name) for name in ([accepted] if isinstance(accepted, str) else accepted)}
    models = Models(named=sum(count for _, count in cell.replies.namings))
    by_asked: dict[str | None, list[tuple[Naming, int]]] = {}
    for naming, count in cell.replies.namings:
        if identity(naming.given) in expected:
            naming = naming._replace(given=naming.asked or "")
        by_asked.setdefault(naming.asked, []).append((naming, count))
    for asked, namings in by_asked.items():
        _add_models(models, asked, namings)
    return models


def _add_models(models: Models, asked: str | None, namings: list[tuple[Naming, int]]) -> None:
    """`namings` have the most common first. Replicas may each have a name of their own, but each only one."""
    fitting = [naming for naming, _ in namings if asked and could_be_alike(asked, naming.given)]
    fitting.sort(key=lambda naming: identity(naming.given) != identity(asked or ""))
    right = fitting or [naming for naming, _ in namings]
    by_replica = {naming.replica: identity(naming.given) for naming in reversed(right)}
    for naming, count in namings:
        if identity(naming.given) != by_replica.get(naming.replica) or sizes_differ(naming.given, right[0].given):
            models.strays[naming.given] += count
    models.usual[asked] = right[0].given
    if asked and not fitting and not is_weights_file(right[0].given):
        models.renamed[asked] = right[0].given


def shortfall(spec: Spec, cell: CellResult, other: CellResult) -> Issue | None:
    """Why the cell's figures are not those of the work that the other did."""
    if words := why_another_model(spec, cell, other):
        return Issue(words, code="other-model")
    if words := why_shorter_prompts(spec, cell, other):
        return Issue(words, code="truncated-prompts")
    return None


def has_too_many_strays(spec: Spec, models: Models) -> bool:
    return 100 * models.strays.total() > spec.tolerance_pct * models.named


def why_another_model(spec: Spec, cell: CellResult, other: CellResult) -> str | None:
    ours, title = models_of(spec, cell), spec.variant_title(cell.cell.variant)
    if has_too_many_strays(spec, ours):
        return f"{wording.share(ours.strays.total() / ours.named)} of the replies of {title} name another model"
    theirs = models_of(spec, other).usual if ours.usual else {}
    for asked, given in ours.usual.items():
        both_name_it = any(name and could_be_alike(given, name) for name in theirs.values())
        is_renamed = asked in ours.replaced or (asked in ours.renamed and asked in theirs)
        if (is_renamed and not both_name_it) or (asked and _is_a_substitute(asked, given, theirs.get(asked, given))):
            return f"the replies of {title} name another model"
    return None


def _is_a_substitute(asked: str, given: str, rivals: str) -> bool:
    """True if it is of another size than the rival got for the same name, or is quantized, and that was not asked."""
    if sizes_differ(given, rivals):
        return size_of(given) != size_of(asked)
    return is_quantized(given) and not (is_quantized(asked) or is_quantized(rivals) or is_weights_file(given))


def why_shorter_prompts(spec: Spec, cell: CellResult, other: CellResult) -> str | None:
    """Two servers that cut the prompts alike did equal work."""
    ours, theirs = cell.replies, other.replies
    if not ours.longest_prompts or cell.work != other.work:
        return None
    is_same_model = cell.setup.model == other.setup.model
    if ours.cut and theirs.cut:
        is_cut = 1.1 * ours.longest_prompts[0] < max(theirs.longest_prompts, default=0)
    elif is_same_model and theirs.sized and not theirs.perhaps_cut:
        is_cut = 100 * ours.perhaps_cut > spec.tolerance_pct * ours.sized
    else:
        is_cut = 100 * ours.cut > spec.tolerance_pct * ours.sized
    if is_cut or _meets_a_ceiling(cell, other, is_same_model) or (is_same_model and _keeps_a_share(cell, other)):
        return f"{spec.variant_title(cell.cell.variant)} counted only part of the prompts"
    return None


def _meets_a_ceiling(cell: CellResult, other: CellResult, is_same_model: bool) -> bool:
    """True if its longest prompts all have one length, where the other server found the same ones longer and unequal.

    That shows a cut in text with many tokens to a word, such as code or Chinese. Prompts can have been trimmed to one
    length under one tokenizer, so between two models it takes a wide spread.
    """
    ours, theirs = cell.replies.longest_prompts, other.replies.longest_prompts
    at_ceiling = sum(tokens >= ours[0] - 2 for tokens in ours)
    if at_ceiling < _FEWEST_AT_A_CEILING or len(theirs) < at_ceiling or cell.replies.sized != other.replies.sized:
        return False
    if cell.setup.has_random_prompts:  # made to one length, and checked by their words
        return False
    spread = 1.01 if is_same_model else 1.25
    return theirs[0] > spread * theirs[at_ceiling - 1] and theirs[0] > spread * ours[0] + _TEMPLATE_TOKENS


def _keeps_a_share(cell: CellResult, other: CellResult) -> bool:
    """True if it counts the less of a prompt, the longer that is. A template adds the same to each."""
    ours, theirs = cell.replies, other.replies
    if ours.sized != theirs.sized or ours.prompt_words != theirs.prompt_words:
        return False
    if {naming.given for naming, _ in ours.namings} != {naming.given for naming, _ in theirs.namings}:
        return False
    our_range, their_range = (side.longest_prompts[0] - side.shortest_prompt for side in (ours, theirs))
    is_shorter = ours.longest_prompts[0] < _KEPT * theirs.longest_prompts[0]
    return is_shorter and their_range > _TEMPLATE_TOKENS and our_range < _KEPT * their_range


def looping(spec: Spec, cell: CellResult, rivals: list[CellResult]) -> Issue | None:
    """The issue, if its replies fell into loops and those of a rival did not."""
    if not any(loops_far_more(cell, rival) for rival in rivals):
        return None
    return Issue(f"the replies of {spec.variant_title(cell.cell.variant)} fell into loops", code="degenerate-replies")


def loops_far_more(cell: CellResult, rival: CellResult) -> bool:
    ours, theirs = cell.replies, rival.replies
    if not _has_loops(cell) or not theirs.judged:
        return False
    share, their_share = ours.looping / ours.judged, theirs.looping / theirs.judged
    least_share, least_ratio = (0.4, 8) if _invites_loops(cell) else (0.2, 3)
    pooled = (ours.looping + theirs.looping) / (ours.judged + theirs.judged)
    error = math.sqrt(pooled * (1 - pooled) * (1 / ours.judged + 1 / theirs.judged))
    return share >= max(least_share, least_ratio * their_share) and share - their_share > _STANDARD_ERRORS * error


def loops_mostly(cell: CellResult) -> bool:
    return _has_loops(cell) and cell.replies.looping > cell.replies.judged / 2 and not _invites_loops(cell)


def _has_loops(cell: CellResult) -> bool:
    return cell.replies.looping >= _FEWEST_LOOPS and not cell.simulated


def _invites_loops(cell: CellResult) -> bool:
    return cell.setup.has_random_prompts or cell.setup.has_forced_replies


def counts_more_than_it_streams(cell: CellResult, rival: CellResult) -> bool:
    """True if it claims several tokens for each event, though its events are only as long as the rival's tokens.

    An engine that speculates has several tokens in an event too, and as much more text.
    """
    ours, theirs = cell.replies.streamed, rival.replies.streamed
    if not (ours.events and theirs.tokens) or ours.tokens < _PADDED * ours.events:
        return False
    token_chars = theirs.chars / theirs.tokens
    return ours.chars / ours.events < _SAME_LENGTH * token_chars and _PADDED * ours.chars / ours.tokens < token_chars
