"""This package reads one series from several vendors. Late conflicts need a scheduler beside the router's."""
