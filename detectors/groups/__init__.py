"""Weighing the verdicts of many series together: how strong the evidence of trouble is in each group."""
