"""Running a trained generator: choosing answers, writing questions, and scoring given pairs."""
