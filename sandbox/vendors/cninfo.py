from .csindex import CSIndex


class Cninfo(CSIndex):
    pass
