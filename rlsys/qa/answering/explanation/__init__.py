"""Takes an answer, and gives the HTML page that shows how it was worked out."""

from rlsys.qa.answering.explanation.page import explain

__all__ = ["explain"]
