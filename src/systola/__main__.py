"""`python -m systola`."""

from systola.cli import main

raise SystemExit(main())
