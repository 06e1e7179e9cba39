"""What users bring, checked and put in the few forms that the engines read."""
