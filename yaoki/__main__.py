import sys

from yaoki.cli.main import main

sys.exit(main())
