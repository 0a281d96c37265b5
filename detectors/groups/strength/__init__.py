"""The compiled loops that give each pool its strength of evidence, and the fleet its bar."""
