"""Install pgmcore, and cut a cup of coffee out of one of scikit-image's photos."""

from environment import folder, install, run

install("demo", "--no-compile")  # Python compiles the few modules that are used, when they are.
photo = folder("purelib") / "skimage" / "data" / "coffee.png"
run("pgmcore", "cut", photo, "--box", "70,10,488,395", "-o", "cutout.png")
