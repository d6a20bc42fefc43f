"""The size limits and defaults of a board. Nothing is imported here, so that the commands' help can state them."""

OUTLETS = 40
DEFAULT_SIDE = 20
DEFAULT_R_UNITS = 8
INHIBITORY_SHARE = 0.5  # the default, of cords whose signs are drawn
COUPLING_DELAY = 10_000  # microseconds; the default, with which a loop also runs on relays that have no lag
MAX_SIDE = 256
MAX_A_UNITS = 4_000_000
MAX_R_UNITS = 256
MAX_CORDS = 64_000_000
MAX_GRAPH_EDGES = 500_000  # each takes about 600 bytes, so larger boards exist only as arrays
MAX_READ_EDGES = 4_000_000  # of the graph that `read_board` returns
MAX_THRESHOLD = 1_000_000
MAX_LAYERS = 100
MAX_DELAY = 3_600_000_000  # microseconds
