"""Gold files: SQuAD and its kin, titles, review sheets, queries and MS MARCO."""
