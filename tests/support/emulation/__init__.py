"""Test equipment that runs the CUDA backend on the CPU. It shows nothing about a real GPU's
memory ordering or speed, and is never offered as a device."""
