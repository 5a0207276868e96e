"""The paper's statistics of each line, and the signs of sclerosis and lysis."""
