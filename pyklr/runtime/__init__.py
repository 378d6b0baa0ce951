"""What pyklr takes from the machine: threads, memory and files."""
