"""What exists only so that programs that were written for something else keep running."""
