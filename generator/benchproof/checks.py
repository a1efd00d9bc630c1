"""A quality check in another package imports what it needs from here."""

from benchproof.measure.checks.asking import Answer, Asker, NoAnswer, Unsupported
from benchproof.measure.checks.check import CaseCheck, Question
from benchproof.spec.checks import CaseKeys

__all__ = ["Answer", "Asker", "CaseCheck", "CaseKeys", "NoAnswer", "Question", "Unsupported"]
