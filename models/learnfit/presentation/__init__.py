"""Verdicts, charts, methods paragraphs and reports."""
