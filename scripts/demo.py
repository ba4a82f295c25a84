"""Install pgmcore, and cut a cup of coffee out of one of scikit-image's photos."""

from environment import folder, install, run

# Both options save time: Python compiles the few modules that are used, and the core is for this CPU alone.
install("demo", "--no-compile", "--config-settings=cmake.define.PGMCORE_HOST_ONLY=ON")
photo = folder("purelib") / "skimage" / "data" / "coffee.png"
run("pgmcore", "cut", photo, "--box", "70,10,488,395", "-o", "cutout.png")
