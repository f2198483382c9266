"""The `cisod` program, runnable from a checkout."""

from cisod_jax.cli import main

if __name__ == "__main__":
    main()
