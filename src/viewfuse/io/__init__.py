"""Reading and writing files. One module per format; nothing here imports a method."""
