"""The reasons for which a candidate is rejected. `table.py` lists the filters; these files load without torch."""
