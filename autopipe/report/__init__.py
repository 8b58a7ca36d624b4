"""Render a fitted search as HTML: a whole page, and a summary for notebooks."""

from autopipe.report.page import notebook_summary, report_page

__all__ = ["notebook_summary", "report_page"]
