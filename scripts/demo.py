"""Install pgmcore, and cut a cup of coffee out of one of scikit-image's photos."""

from environment import PROGRAMS, install, run

install("demo")
photo = next(PROGRAMS.parent.glob("lib/*/site-packages/skimage/data/coffee.png"))
run("pgmcore", "cut", photo, "--box", "70,10,488,395", "-o", "cutout.png")
