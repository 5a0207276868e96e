"""The paper's statistics of each line, and what tells a lesion from normal anatomy."""
