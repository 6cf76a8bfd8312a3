"""The networks of table QA. They take questions and beams, and give action and program scores."""
