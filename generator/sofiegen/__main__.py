import sys

from sofiegen.cli import main

sys.exit(main())
