"""What leaves the process: checkpoints, and messages to other ranks."""
