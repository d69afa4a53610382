"""The pretrained networks that every head reads."""
