"""The demo, set up by environment variables. See docs/demo.md."""

from filmcam_hf.demo import main

if __name__ == "__main__":
    main()
