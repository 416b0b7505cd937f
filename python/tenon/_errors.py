"""Refusals, mismatches and warnings."""

import json

from ._reports import Verification


class Error(Exception):
    """A refusal. Its text is the command line's message, and the wording may change."""

    cause: str = ""
    node: str | None = None
    help: str | None = None


class Mismatch(Error):
    """`compile(..., verify=True)` found that the outputs differ, and wrote nothing."""

    verification: Verification


class ModelWarning(UserWarning):
    """Something to know about a model that is no reason to refuse it."""


def refusal(cause: str, help: str) -> Error:
    error = Error(f"{cause}\nhelp: {help}")
    error.cause, error.help = cause, help
    return error


def mismatch(message: str, verification: Verification) -> Mismatch:
    failed = (check for check in verification.outputs + verification.expected if not check.passed)
    error = Mismatch("\n  ".join([message, *(f"{check.name!r}: {check.problem}" for check in failed)]))
    error.cause, error.verification = message, verification
    return error


def from_native(message: str, cause: str, node: str | None, help: str | None, verification: str) -> Error:
    found = json.loads(verification)
    error = mismatch(message, Verification._from_json(found)) if found else Error(message)
    error.cause, error.node, error.help = cause, node, help
    return error
