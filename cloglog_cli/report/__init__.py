"""Tables, notes, sentences and figures as data. Knows nothing of formats or terminals."""
