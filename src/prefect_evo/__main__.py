import sys

from prefect_evo.cli import main

sys.exit(main())
