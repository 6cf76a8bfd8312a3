"""Table QA as a task. Takes tables, questions and answers, and gives a model that answers."""
