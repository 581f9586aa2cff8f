"""``python -m filmcam_hf`` is the ``filmcam`` command."""

from .cli import main

if __name__ == "__main__":
    main()
