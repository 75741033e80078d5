"""An analyst's questions: what to observe, which findings matter, and which parameters."""
