"""Label Studio's ML backend: it pre-labels tasks there, and learns from submitted annotations."""
