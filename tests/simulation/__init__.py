"""The real engine and policies on virtual time, against vendors that fail, judged by the true market."""
