"""`python -m tokenwell_server` is the `tokenwell` command."""

from tokenwell_server.cli import main

if __name__ == "__main__":
    main()
