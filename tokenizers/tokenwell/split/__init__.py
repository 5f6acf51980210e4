"""What both engines need to cut text into pieces: the patterns, and the classes that they name."""
