from .csindex import CSIndex


class Sina(CSIndex):
    pass
