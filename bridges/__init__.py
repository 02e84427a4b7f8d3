"""The ways out of the process: bounded HTTP and worker subprocesses."""
