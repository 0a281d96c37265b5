"""What a history shows of a series: its periods, seasons and trend."""
