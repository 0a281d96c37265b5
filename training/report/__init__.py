"""A backtest as one web page that needs no network."""

from training.report.page import write_report

__all__ = ["write_report"]
