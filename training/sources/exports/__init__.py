"""Files as other tools write them, with a module for each tool. `opening.py` lists them."""
