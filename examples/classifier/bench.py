from grading import grade

grade(seed=1)
