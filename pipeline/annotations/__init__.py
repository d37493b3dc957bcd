"""What a model is told besides the text. Each kind has its training half and its request half."""
