"""`python -m daskweak`."""

from daskweak._cli import main

if __name__ == "__main__":
    main(prog_name="daskweak")
