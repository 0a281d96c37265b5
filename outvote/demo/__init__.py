"""The whole pipeline on one machine, fed with the generated metrics of a small web shop."""
