"""Install pgmcore with all its extras, and run the tests. Arguments go to pytest."""

import sys

from environment import install, run

install("test,lint")
run("pytest", *sys.argv[1:])
