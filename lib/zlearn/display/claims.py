"""Verdicts on published statements, given in the cell that checks them."""

from zlearn._checks import one_of
from zlearn.display._markdown import one_line, publish
from zlearn.display.checks import failures

VERDICTS = {
    "confirmed": "we derive or compute the same thing",
    "corrected": "a misprint or slip; it holds once mended",
    "qualified": "true only under a condition or reading that the source omits",
    "refuted": "false as stated",
    "answered": "a question that the source leaves open, and that we take up",
    "definition": "neither true nor false; we check that it is well defined",
    "assumption": "an ansatz or a statement that no computation here can settle",
}


def claim(where: str, published: str, computed: str, verdict: str) -> None:
    """Display what a source says at ``where``, what we compute, and the verdict.

    ``published`` and ``computed`` are Markdown. ``verdict`` is one of confirmed, corrected,
    qualified, refuted, answered, definition and assumption. The verdict is withheld if a
    :func:`check` has failed earlier in the same cell.

    Examples
    --------
    >>> from zlearn import display
    >>> display.claim("Eq. (1)", "$2^3 = 8$", f"{2**3}", "confirmed")  # doctest: +ELLIPSIS
    {'text/markdown': ...Eq. (1): confirmed...
    """
    one_of("verdict", verdict, VERDICTS)
    if failures():
        verdict, computed = (
            "verdict withheld",
            "A check that it rests on fails at these values.",
        )
    publish(
        "claim",
        {"where": where, "verdict": verdict},
        f"> **{where}: {verdict}**\n>\n"
        f"> *Published:* {one_line(published)}\n>\n"
        f"> *We find:* {one_line(computed)}",
    )
