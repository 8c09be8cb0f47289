"""`python -m rlm_frames` is the `rlm-frames` command."""

from rlm_frames.interfaces.cli import main

main()
