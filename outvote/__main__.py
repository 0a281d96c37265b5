"""`python -m outvote` is the `outvote` command."""

from outvote.cli.app import main

if __name__ == "__main__":
    main()
