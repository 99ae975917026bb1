"""What exists only so that programs written for PyTorch run. `modules` says what goes where."""
