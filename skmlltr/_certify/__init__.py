"""The one judge: from an evaluation and a goal to a choice and its certificate."""
