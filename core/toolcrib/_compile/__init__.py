"""From plugins and rules to a catalogue."""
