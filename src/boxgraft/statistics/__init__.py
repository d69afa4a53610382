"""What a model remembers in place of images: class-wise statistics, and features forged from them."""
