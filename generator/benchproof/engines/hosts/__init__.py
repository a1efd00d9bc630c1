"""The machines that engines run on: this one, and the other nodes of a Slurm allocation."""
