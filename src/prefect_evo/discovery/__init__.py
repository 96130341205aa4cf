"""From a goal in words to a study on a branch, for a repository that has no benchmark."""
