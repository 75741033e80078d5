"""Tables of cases: files and frames, to and from core records."""
