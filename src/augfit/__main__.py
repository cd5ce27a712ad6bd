"""`python -m augfit`."""

from augfit.cli.main import main

main()
