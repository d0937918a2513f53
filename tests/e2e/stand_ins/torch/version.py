import os

__version__, cuda, hip = os.environ["STAND_IN_VERSION"], "12.8", None
MINOR = int(__version__.split(".")[1])
