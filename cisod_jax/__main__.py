"""The `cisod` program, as `python -m cisod_jax`."""

from cisod_jax.cli import main

if __name__ == "__main__":
    main()
