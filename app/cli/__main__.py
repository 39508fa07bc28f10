"""`python -m rooftrace.app.cli`, for where the `rooftrace` script is not on the path."""

from rooftrace.app.cli.main import main

if __name__ == "__main__":
    main()
