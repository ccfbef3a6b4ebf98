"""`tools.lock`: what each plugin declared, so that a catalogue needs no import."""
