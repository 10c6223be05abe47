"""Run the command line as `python -m pivotqa`."""

from jobs.cli import main

raise SystemExit(main())
